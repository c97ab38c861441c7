package cli

import (
	"errors"
	"slices"

	"github.com/oapi-idempotency/oapi-idempotency/internal/config"
	"github.com/oapi-idempotency/oapi-idempotency/internal/envelope"
	"github.com/oapi-idempotency/oapi-idempotency/internal/extension"
	"github.com/oapi-idempotency/oapi-idempotency/internal/generate"
	"github.com/oapi-idempotency/oapi-idempotency/internal/publish"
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
	misfits, warnings := envelope.Check(doc.T, written(resolved.Operations, cfg))
	c.warn(doc.Describe(warnings)...)
	if err := doc.Err(slices.Concat(resolved.Problems, misfits, generate.Check(resolved.Operations, cfg))); err != nil {
		return err
	}
	return c.generate(doc, resolved.Operations, cfg)
}

// written returns the protected operations that end up in some file. Filters
// apply to the code, but not to the published spec.
func written(ops []*extension.Operation, cfg *config.Config) []*extension.Operation {
	return slices.DeleteFunc(slices.Clone(ops), func(op *extension.Operation) bool {
		return op.Policy == nil || !cfg.Includes(op.Operation.Operation) && cfg.Idempotency.SpecOutput == ""
	})
}

func (c *command) generate(doc *spec.Document, ops []*extension.Operation, cfg *config.Config) error {
	code, err := generate.Generate(doc.T, ops, cfg)
	if err != nil {
		return err
	}
	var files []file
	if cfg.Output != "" {
		files = []file{
			{path: cfg.Output, content: code.Main},
			{path: generate.CompanionPath(cfg.Output), content: code.Companion, signature: generate.Signature},
		}
	}
	if path := cfg.Idempotency.SpecOutput; path != "" {
		published, err := publish.Spec(doc.File, cfg)
		if err != nil {
			return err
		}
		files = append(files, file{path: path, content: published})
	}
	if err := distinct(files, append(doc.Inputs, cfg.File)); err != nil {
		return err
	}
	if c.checking {
		return check(files)
	}
	if err := write(files); err != nil || cfg.Output != "" {
		return err
	}
	_, err = c.stdout.Write(code.Main)
	return err
}
