// Package function puts plain functions on the core. Packages funcplugin and
// riverplugin are its public faces, and describe its settings and errors.
package function

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/oapi-idempotency/oapi-idempotency/internal/core"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/format/scopes"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/idem"
	"github.com/oapi-idempotency/oapi-idempotency/policy"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

// A Service is what the functions and tasks of a program share.
type Service struct {
	name    string
	origin  string // stands in its records for a request's id
	core    *core.Core
	records store.Store
	log     *slog.Logger
	observe func(ctx context.Context, operation string) (context.Context, func(idem.Outcome))
	taken   sync.Map // of names
}

// NewService returns one whose calls are reported to observer.
func NewService(name string, cfg core.Config, observer idem.Observer) (*Service, error) {
	if strings.TrimSpace(name) == "" {
		return nil, errors.New("funcplugin: Config.Service is blank; it keeps this service's keys apart from those of others that get the same messages")
	}
	cfg.Name, cfg.Backlog, cfg.Dropped = "funcplugin", observer.Backlog, observer.Dropped
	c, err := core.New(cfg)
	if err != nil {
		return nil, err
	}
	s := &Service{name: name, origin: result.Origin(name), core: c, records: cfg.Store, log: cmp.Or(cfg.Logger, slog.Default()), observe: observer.Request}
	if s.observe == nil {
		s.observe = func(ctx context.Context, _ string) (context.Context, func(idem.Outcome)) {
			return ctx, func(idem.Outcome) {}
		}
	}
	return s, nil
}

// Name returns the service's.
func (s *Service) Name() string { return s.name }

// Core returns what decides about the service's keys.
func (s *Service) Core() *core.Core { return s.core }

// Store returns the service's.
func (s *Service) Store() store.Store { return s.records }

// Logger returns the service's.
func (s *Service) Logger() *slog.Logger { return s.log }

// Options are funcplugin.Options.
type Options struct {
	Name    string
	Rerun   bool
	KeyOnly bool
	TTL     time.Duration
	Lease   time.Duration
	Wait    time.Duration
}

// Reserve checks o, takes its name, and fills in its defaults.
func (s *Service) Reserve(o Options) (Options, error) {
	route := policy.Default.Policy()
	o.TTL, o.Lease, o.Wait = cmp.Or(o.TTL, 7*24*time.Hour), cmp.Or(o.Lease, route.Lease), cmp.Or(o.Wait, route.Wait)
	switch {
	case strings.TrimSpace(o.Name) == "":
		return o, errors.New("Options.Name is blank")
	case o.TTL < time.Millisecond:
		return o, fmt.Errorf("Options.TTL of %q is %v, which is under a millisecond", o.Name, o.TTL)
	case o.Lease < time.Millisecond:
		return o, fmt.Errorf("Options.Lease of %q is %v, which is under a millisecond", o.Name, o.Lease)
	}
	if _, taken := s.taken.LoadOrStore(o.Name, true); taken {
		return o, fmt.Errorf("the service %q already has a function or a task named %q", s.name, o.Name)
	}
	return o, nil
}

// Function returns one that follows o, which [Service.Reserve] has filled in.
func (s *Service) Function(o Options) *Function {
	return &Function{service: s, scope: scopes.OfFunction(s.name, o.Name), keyOnly: o.KeyOnly, Operation: s.core.Operation(core.Rules{
		ID: o.Name, TTL: o.TTL, Lease: o.Lease, Wait: o.Wait, Rerun: o.Rerun,
		Unreplayable: result.Result{Kind: result.Erased}.Encode(),
	})}
}
