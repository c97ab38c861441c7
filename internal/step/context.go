package step

import (
	"context"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core/attempt"
)

// A Resolver is a plugin's Config.Steps that has a runner for each request, or nil. One that
// is nil itself allows steps in any database.
type Resolver func(context.Context) (*Runner, error)

// Trail asks the runner that the attempt's steps have used, if they have begun.
func (resolve Resolver) Trail(ctx context.Context, a *attempt.Run) (_ attempt.Trail, err error) {
	r := journalOf(a).runner.Load()
	if r == nil && resolve != nil {
		r, err = resolve(ctx)
	}
	if r == nil || err != nil {
		return attempt.Trail{}, err
	}
	return r.Trail(ctx, a)
}

// Anywhere returns a host that stands for no plugin.
func Anywhere() *attempt.Host { return &attempt.Host{Steps: Resolver(nil)} }

type anyOrderKey struct{}

// AnyOrder is once.AnyOrder. It does not reach into the attempt of a function that is
// called under it.
func AnyOrder(ctx context.Context) context.Context {
	return context.WithValue(ctx, anyOrderKey{}, attempt.From(ctx))
}

// newStep returns nil for a request without a key.
func (r *Runner) newStep(ctx context.Context, prefix, name string) (*step, error) {
	if prefix+name == "" || !utf8.ValidString(name) { // JSON would change it, and a rerun so not find it
		return nil, r.Refuse(ctx, name, errors.New("a step's name is empty or is not UTF-8"))
	}
	if err := r.serves(ctx, name); err != nil {
		return nil, err
	}
	a := attempt.From(ctx)
	if a == nil {
		return nil, nil
	}
	s := &step{Runner: r, journal: journalOf(a), name: prefix + name, anyOrder: ctx.Value(anyOrderKey{}) == a}
	s.runner.Store(r)
	return s, nil
}

// serves fails unless ctx comes from a plugin that will look at these steps.
func (r *Runner) serves(ctx context.Context, name string) error {
	host := attempt.HostOf(ctx)
	switch {
	case host == nil:
		return r.Refuse(ctx, name, errors.New("its context comes from no request or function of a plugin, so nothing would keep it from running twice; "+
			"pass the request's context, give a consumer or a job to funcplugin.Define, or ask for a plain transaction with once.Unkeyed(ctx)"))
	case host.Steps == nil:
		return r.Refuse(ctx, name, fmt.Errorf("the plugin has not been given the steps; add \"Steps: steps\" to its %s.Config", host.Name))
	}
	resolve, many := host.Steps.(Resolver)
	if host.Steps == r.Face || many && resolve == nil {
		return nil
	}
	if many {
		if theirs, err := resolve(ctx); err != nil || theirs == r {
			return err
		}
	}
	return r.Refuse(ctx, name, fmt.Errorf("these are not the steps in the plugin's %s.Config; make them once, or use once.PerTenant for several databases", host.Name))
}

// Refuse returns the error for a mistake in the program. It logs it too, since a router
// may make a bare 500 of it, and the plugin never logs a handler's errors.
func (r *Runner) Refuse(ctx context.Context, name string, mistake error) error {
	r.cfg.Logger.ErrorContext(ctx, "idempotency: a step is refused", "step", name, "error", mistake)
	return inStep(name, mistake)
}
