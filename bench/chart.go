package main

import "fmt"

// chart draws each contender's median rate as a share of bare Echo's, in SVG.
func (f *figures) chart() []byte {
	const left, full, row = 150, 420, 26
	var (
		shapes []byte
		y      = 0
		widest = 1.0 // a replay runs no handler, so its share can be over 1
	)
	for _, l := range []load{firsts, replays} {
		y += row + 8
		shapes = fmt.Appendf(shapes, "<text x=\"12\" y=\"%d\" font-weight=\"bold\">%s: share of bare Echo's rate</text>\n", y, l.name)
		for _, c := range []contender{floor, ours, peer} {
			y += row
			share, colour := f.rate(l, c).over(f.rate(firsts, bare)).median(), "#afb8c1"
			widest = max(widest, share)
			if c == ours {
				colour = "#0969da"
			}
			shapes = fmt.Appendf(shapes, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-8, y, c)
			shapes = fmt.Appendf(shapes, `<rect x="%d" y="%d" width="%.0f" height="18" fill="%s"/>`, left, y-14, share*full, colour)
			shapes = fmt.Appendf(shapes, "<text x=\"%.0f\" y=\"%d\">%.2f</text>\n", left+share*full+6, y, share)
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%.0f" height="%d" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="100%%" height="100%%" fill="#fff"/>
%s</svg>
`, left+widest*full+50, y+row, shapes)
}
