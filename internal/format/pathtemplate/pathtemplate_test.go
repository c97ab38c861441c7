package pathtemplate_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/pathtemplate"
)

func TestRewrite(t *testing.T) {
	assert.Equal(t, "/a/:id/:b/:c:run", pathtemplate.Rewrite("/a/{id}/{.b*}/{;c}:run", ":$1"))
}

func TestTheMostSpecificOperationIsFound(t *testing.T) {
	var table pathtemplate.Table[string]
	for _, template := range []string{
		"/{kind}/search", "/jobs/{id}", "/jobs/{id}:cancel", "/jobs/search", "/files/{name}.{ext*}?action=copy",
		"/jobs", "/jobs?action=start", "/jobs?copy={id}", "/jobs#stop",
	} {
		table.Add("POST", template, template)
	}
	for target, want := range map[string]string{
		"/jobs/search": "/jobs/search", "/jobs/1:cancel": "/jobs/{id}:cancel", "/jobs/a%2Fb": "/jobs/{id}", "/tasks/search": "/{kind}/search",
		"/files/a.txt": "/files/{name}.{ext*}?action=copy", "/files/a/b.txt": "", "/files/a": "", "/files/a.txt/": "",
		"/jobs?action=end": "/jobs", "/jobs?a=b&action=start": "/jobs?action=start", "/jobs?copy=7": "/jobs?copy={id}", "/jobs?#stop": "/jobs#stop",
	} {
		assert.Equal(t, want, table.Find("POST", target), target)
		assert.Empty(t, table.Find("PUT", target))
	}
}
