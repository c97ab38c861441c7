// Package publish writes the spec that a team gives to its API's users: their
// own, with the key, the replay header and the plugin's errors declared.
//
// The declarations are made in kin-openapi's model, which has no comments, order
// or unknown fields. So the model is not what is written: whatever has changed in
// it, the overlay's work included, is carried over to the file as the team wrote it.
package publish

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/oapi-codegen/oapi-codegen/v2/pkg/codegen"
	"go.yaml.in/yaml/v4"

	"github.com/oapi-idempotency/oapi-idempotency/internal/config"
	"github.com/oapi-idempotency/oapi-idempotency/internal/extension"
	"github.com/oapi-idempotency/oapi-idempotency/internal/spec"
)

// Spec returns the content of cfg's spec-output for the spec at path, whose
// extensions must be free of problems.
func Spec(path string, cfg *config.Config) ([]byte, error) {
	text, err := render(path, cfg)
	if err != nil {
		return nil, fmt.Errorf("spec-output: %w", err)
	}
	return text, nil
}

func render(path string, cfg *config.Config) ([]byte, error) {
	doc, err := spec.Load(path, &codegen.Configuration{AllowRemoteRefsFrom: cfg.AllowRemoteRefsFrom})
	if err != nil {
		return nil, err
	}
	before, err := decoded(doc.T)
	if err != nil {
		return nil, err
	}
	if cfg.OutputOptions.Overlay.Path != "" {
		if doc, err = spec.Load(path, &cfg.Configuration); err != nil {
			return nil, err
		}
	}
	written := doc.Written()
	if doc.Split || written == nil {
		bundle(doc.T)
	}
	if written != nil && written.Style&yaml.FlowStyle != 0 {
		unflow(written)
	}
	declare(doc.T, extension.Resolve(doc.T).Operations)
	after, err := decoded(doc.T)
	if err != nil {
		return nil, err
	}
	result := patch(written, before, after)
	if strings.EqualFold(filepath.Ext(cfg.Idempotency.SpecOutput), ".json") {
		return encodeJSON(result)
	}
	return encodeYAML(result)
}

// bundle brings in what the spec takes from other documents, so that the result
// can stand anywhere. A path that refers to another path stays a reference: a
// copy would repeat its operationIds.
func bundle(doc *openapi3.T) {
	internal := map[*openapi3.PathItem]string{}
	for _, item := range doc.Paths.Map() {
		if strings.HasPrefix(item.Ref, "#") {
			internal[item] = item.Ref
		}
	}
	doc.InternalizeRefs(context.Background(), nil)
	for item, ref := range internal {
		item.Ref = ref
	}
}

// decoded returns doc as plain JSON data.
func decoded(doc *openapi3.T) (data any, err error) {
	text, err := doc.MarshalJSON()
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	err = decoder.Decode(&data)
	return data, err
}
