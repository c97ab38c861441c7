package riverplugin

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"time"

	"github.com/riverqueue/river"

	"github.com/oapi-idempotency/oapi-idempotency/internal/format/result"
	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const longestPause = 15 * time.Minute

// A worker is what River gives jobs to. It never tells River that one is complete: only
// the end of a task removes its job.
type worker struct {
	river.WorkerDefaults[jobs.Job]
	*Finisher
}

func (w worker) Work(ctx context.Context, job *river.Job[jobs.Job]) error {
	job.Args.ID = job.ID
	log := w.log.With("task", job.Args.Name, "id", job.ID)
	w.mu.Lock()
	r := run{task: w.tasks[job.Args.Name], job: job.Args, stop: w.working}
	w.mu.Unlock()
	if r.task == nil {
		log.WarnContext(ctx, "idempotency: this server has no task of that name; it is left for one that has")
		return river.JobSnooze(min(max(time.Since(job.CreatedAt)/10, time.Second), longestPause))
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), w.timeout)
	defer cancel()
	err := recovering(func() error { return r.under(ctx, r.forWorkers) })
	if r.ending != nil && r.ending.Kind == result.Final {
		log.WarnContext(ctx, "idempotency: a task has ended on a final error, which its caller may never ask for", "error", string(r.ending.Text))
	}
	if r.ending != nil && len(r.job.Caller) == len(store.Key{}) {
		w.discharge(r.stop, store.Key(r.job.Caller), r.options.Lease/3)
	}
	if err == nil || !r.leased || r.stop.Err() != nil {
		// Up to five seconds, a snooze does not depend on River's leader.
		return river.JobSnooze(min(r.options.Lease/3, 4*time.Second))
	}
	log.ErrorContext(ctx, "idempotency: a task has failed, and will run again", "failures", len(job.Errors)+1, "error", err)
	// As text, the task's error is no order to River, such as a JobCancel from its own code.
	// PostgreSQL's JSON has no NUL.
	return errors.New(strings.ReplaceAll(fmt.Sprintf("%.1000s", err), "\x00", " "))
}

func (worker) NextRetry(job *river.Job[jobs.Job]) time.Time {
	pause := min(time.Second<<min(len(job.Errors), 10), longestPause)
	return time.Now().Add(pause + rand.N(pause/4))
}

func recovering(fn func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return fn()
}
