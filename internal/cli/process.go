package cli

import (
	"errors"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/internal/config"
	"github.com/oapi-idempotency/oapi-idempotency/internal/extension"
	"github.com/oapi-idempotency/oapi-idempotency/internal/generate"
	"github.com/oapi-idempotency/oapi-idempotency/internal/spec"
)

// process is the whole way from a spec to its files. Nothing is written until
// all of it has gone well.
func (c *command) process(specPath string, cfg *config.Config) error {
	if c.checking && cfg.Output == "" {
		return errors.New("-check needs a file to compare with: set output in the configuration, or pass -o")
	}
	doc, err := spec.Load(specPath, &cfg.Configuration)
	if err != nil {
		return err
	}
	resolved := extension.Resolve(doc.T)
	c.warn(doc.Describe(resolved.Warnings)...)
	if c.explaining {
		if err := doc.Err(resolved.Problems); err != nil {
			return err
		}
		return explain(c.stdout, doc, resolved.Operations, cfg)
	}

	protected := slices.DeleteFunc(slices.Clone(resolved.Operations), func(op *extension.Operation) bool {
		return op.Policy == nil || !cfg.Includes(op.Operation.Operation)
	})
	if err := doc.Err(slices.Concat(resolved.Problems, checkServer(cfg, protected))); err != nil {
		return err
	}
	return c.generate(doc, resolved.Operations, cfg)
}

func checkServer(cfg *config.Config, protected []*extension.Operation) (problems spec.Problems) {
	if server := cfg.Server(); server != "" && !cfg.Generate.EchoServer && len(protected) > 0 {
		problems.Addf(protected[0].At.To(extension.Name),
			"%s is marked, but %s cannot protect it: only Echo v4 is supported; generate echo-server instead", protected[0], server)
	}
	return problems
}

func (c *command) generate(doc *spec.Document, ops []*extension.Operation, cfg *config.Config) error {
	var files []file
	code, err := generate.Generate(doc.T, ops, cfg)
	if err != nil {
		return err
	}
	if cfg.Output == "" {
		if _, err := c.stdout.Write(code.Main); err != nil {
			return err
		}
	} else {
		files = append(files,
			file{path: cfg.Output, content: code.Main},
			file{path: generate.CompanionPath(cfg.Output), content: code.Companion, signature: generate.Signature})
	}
	if c.checking {
		return check(files)
	}
	return write(files)
}
