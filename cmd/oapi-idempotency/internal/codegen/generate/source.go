package generate

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/scanner"
	"go/token"
	"slices"
	"strconv"
)

// A source is oapi-codegen's code, and text to insert into it. It is never
// printed afresh, so every other byte stays as oapi-codegen wrote it.
type source struct {
	text       string
	file       *ast.File
	insertions []insertion
}

type insertion struct {
	at   token.Pos
	text string
}

func parseSource(text string) (*source, error) {
	file, err := parser.ParseFile(token.NewFileSet(), "", text, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil, fmt.Errorf("oapi-codegen wrote code that does not parse: %w", err)
	}
	return &source{text: text, file: file}, nil
}

func (s *source) insert(at token.Pos, text string) {
	s.insertions = append(s.insertions, insertion{at, text})
}

func (s *source) bytes() []byte {
	slices.SortStableFunc(s.insertions, func(a, b insertion) int { return int(a.at - b.at) })
	out, done := make([]byte, 0, len(s.text)+1024), 0
	for _, i := range s.insertions {
		offset := int(i.at - s.file.FileStart)
		out = append(append(out, s.text[done:offset]...), i.text...)
		done = offset
	}
	return append(out, s.text[done:]...)
}

// declared returns the names of the package-level functions and types.
func (s *source) declared() map[string]bool {
	names := map[string]bool{}
	for _, decl := range s.file.Decls {
		switch decl := decl.(type) {
		case *ast.FuncDecl:
			if decl.Recv == nil {
				names[decl.Name.Name] = true
			}
		case *ast.GenDecl:
			for _, spec := range decl.Specs {
				if typ, ok := spec.(*ast.TypeSpec); ok {
					names[typ.Name.Name] = true
				}
			}
		}
	}
	return names
}

// function returns the package-level function of that name, or nil.
func (s *source) function(name string) *ast.FuncDecl {
	for _, decl := range s.file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok && f.Recv == nil && f.Name.Name == name {
			return f
		}
	}
	return nil
}

// tokens returns what a node says, apart from its layout and comments.
func (s *source) tokens(node ast.Node) (all []string) {
	text := []byte(s.text[node.Pos()-s.file.FileStart : node.End()-s.file.FileStart])
	var in scanner.Scanner
	in.Init(token.NewFileSet().AddFile("", -1, len(text)), text, nil, 0)
	for _, kind, literal := in.Scan(); kind != token.EOF; _, kind, literal = in.Scan() {
		if kind != token.SEMICOLON && kind != token.COMMA {
			all = append(all, kind.String()+literal)
		}
	}
	return all
}

func (s *source) imports(path string) bool {
	return slices.ContainsFunc(s.file.Imports, func(spec *ast.ImportSpec) bool {
		return spec.Name == nil && spec.Path.Value == strconv.Quote(path)
	})
}

// markUnprotected puts "Unprotected" in the names of the entry points, so that a
// forgotten call does not compile. Methods and strings that happen to have such a
// name are left alone.
func (s *source) markUnprotected(entry entryPoints) {
	rename := func(start token.Pos, text string) {
		for _, match := range entry.names.FindAllStringSubmatchIndex(text, -1) {
			s.insert(start+token.Pos(match[2]), "Unprotected")
		}
	}
	renameDoc := func(doc *ast.CommentGroup) {
		if doc != nil && entry.documented.MatchString(doc.List[0].Text) {
			rename(doc.Pos(), doc.List[0].Text)
		}
	}
	ast.Inspect(s.file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GenDecl:
			renameDoc(node.Doc)
		case *ast.FuncDecl:
			if node.Recv == nil {
				renameDoc(node.Doc)
				rename(node.Name.Pos(), node.Name.Name)
			}
		case *ast.CallExpr:
			if name, ok := node.Fun.(*ast.Ident); ok {
				rename(name.Pos(), name.Name)
			}
		}
		return true
	})
}
