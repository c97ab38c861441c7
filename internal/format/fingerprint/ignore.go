package fingerprint

import "github.com/go-json-experiment/json/jsontext"

// ignored is the tree, by name or index, of the parts of a value to leave out. A nil
// one leaves out nothing, and an empty one the whole.
type ignored map[string]ignored

func (i ignored) whole() bool { return i != nil && len(i) == 0 }

// newIgnored builds the tree for some JSON Pointers. In a form or a multipart
// body, a pointer with one token names a field.
func newIgnored(pointers []string) ignored {
	if len(pointers) == 0 {
		return nil
	}
	root := ignored{}
	for _, pointer := range pointers {
		node := root
		for token := range jsontext.Pointer(pointer).Tokens() {
			if node[token] == nil {
				node[token] = ignored{}
			}
			node = node[token]
		}
		defer clear(node) // at the end, since another pointer may lead inside it
	}
	return root
}
