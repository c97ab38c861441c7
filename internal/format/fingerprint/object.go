package fingerprint

// object reads from just after the brace: as a record if it can, and else member by member.
func (r *jsonReader) object(out []byte, at int, ignore ignored) ([]byte, int) {
	out, list := open(out, tagObject)
	if r.depth == 1 || r.depth-2 >= len(r.layouts) || ignore != nil || r.former || r.spare < 0 {
		return r.members(out, at, ignore, nil)
	}
	l, all := &r.layouts[r.depth-2], r.in
	r.in = all[:min(len(all), at+maxRecord)]
	out, reached, fits := r.record(out, at, l)
	if r.in = all; fits {
		return out, reached
	}
	r.spare, l.size = r.spare-(reached-at), 0
	return r.members(out[:list], at, nil, l)
}

// members reads those of any object, and makes it l's example if it can be one.
func (r *jsonReader) members(out []byte, at int, ignore ignored, l *layout) ([]byte, int) {
	start, list, n := at, len(out), 0
	for ; ; n++ {
		var more bool
		f := field{head: span{from: at}, member: len(out)}
		if at, more = r.next(at, n, '}'); !more {
			break
		}
		if out, at = r.member(out, at, ignore, &f); l != nil && n < len(l.fields) && f.head.to > 0 {
			l.fields[n] = f
		} else {
			l = nil
		}
	}
	switch {
	case at == invalid:
		return out[:list], invalid // or each object around it would move all that again
	case !r.former && r.sortTwins(out, list):
		out[list-1] = tagTwins
		return r.rewrite(out, list), at
	}
	if out = r.close(out, list); l != nil && at-start <= maxRecord {
		l.learn(r.order)
	}
	return out, at
}

// member reads one, and fills in f if its name is short and has no escapes.
func (r *jsonReader) member(out []byte, at int, ignore ignored, f *field) ([]byte, int) {
	b, quote := r.peek(at)
	if b != '"' {
		return out, invalid
	}
	out, member := begin(out)
	out, after := r.string(out, quote+1)
	if b, at = r.peek(after); b != ':' {
		return out, invalid
	}
	name := pieceAt(out, member)
	if len(name) == after-quote-2 && len(name) < short {
		f.name, f.head.to = span{quote + 1, after - 1}, at+1
	}
	if ignore = ignore[string(name)]; ignore.whole() {
		return r.skip(out[:member-1], at+1)
	}
	out, at = r.value(out, at+1, ignore)
	return end(out, member), at
}
