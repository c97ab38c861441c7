package ginplugin

import (
	"net/http"

	"github.com/gin-gonic/gin"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
	"github.com/oapi-idempotency/oapi-idempotency/internal/engine"
)

// adapter implements [engine.Adapter].
type adapter struct{}

func (adapter) Request(c *gin.Context) *http.Request       { return c.Request }
func (adapter) SetRequest(c *gin.Context, r *http.Request) { c.Request = r }
func (adapter) Writer(c *gin.Context) http.ResponseWriter  { return c.Writer }

func (adapter) Run(c *gin.Context, next func(*gin.Context) error, rec *engine.Recorder) error {
	client, earlier := c.Writer, len(c.Errors)
	defer func() { c.Writer = client }()
	inner := newWriter(rec, client)
	c.Writer = inner

	err := next(c)
	switch failed := len(c.Errors) > earlier; {
	case failed && !inner.Written() && inner.status < http.StatusBadRequest:
		rec.Deferred()
		client.WriteHeader(inner.status) // which outer middleware can still change
	case failed && inner.Written() && c.IsAborted():
		rec.Interrupted()
	case inner.chosen:
		inner.WriteHeaderNow()
	}
	rec.Returned()
	return err
}

// through calls next if the gate lets the request pass, and otherwise aborts it.
func through(gate engine.Gate, next gin.HandlerFunc) gin.HandlerFunc {
	return func(c *gin.Context) {
		passed := false
		err := gate.Pass(c.Request.Context(), func() error {
			passed = true
			next(c)
			return nil
		})
		if err != nil {
			fail(c, err)
		}
		if !passed {
			c.Abort()
		}
	}
}

func serve(g *engine.Guard[*gin.Context], c *gin.Context) {
	earlier := len(c.Errors)
	reach, err := g.Serve(c, next)
	switch {
	case reach == engine.Stopped:
		c.Abort() // or Gin would go on to the handler
		if err != nil {
			fail(c, err)
		}
	case reach == engine.Recorded && len(c.Errors) > earlier:
		c.Writer.WriteHeaderNow() // outer middleware may learn the error, but not change its status
		c.Writer = &sentWriter{c.Writer, func() { g.Amended(c.Request) }}
	}
}

func next(c *gin.Context) error {
	c.Set(attempt.ContextKey, c.Request.Context().Value(attempt.ContextKey))
	c.Next()
	return nil
}

func fail(c *gin.Context, err error) {
	_ = c.Error(err)
	if !c.Writer.Written() {
		status, message := engine.Public(err)
		c.JSON(status, gin.H{"msg": message})
	}
}
