package keys

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/oapi-idempotency/oapi-idempotency/internal/jobs"
	"github.com/oapi-idempotency/oapi-idempotency/store"
)

const tasksUsage = `Usage:
  oapi-idempotency tasks list  -steps URL [-service NAME]
  oapi-idempotency tasks retry -steps URL -id ID
  oapi-idempotency tasks end   -steps URL -id ID -reason TEXT

list prints the tasks that have not ended. retry has a server run one now.
end stops one for good, and undoes nothing: its caller gets the reason as a final error.

  -steps URL        the steps' database, postgres://…; the default is $IDEMPOTENCY_STEPS
  -steps-table NAME their table (default "idempotency_steps")
  -schema NAME      riverplugin.Config.Schema (default "` + jobs.DefaultSchema + `")
`

// A tasksCommand is a command line that makes sense.
type tasksCommand struct {
	verb, schema, service, reason string
	steps                         stepsFlags
	id                            int64
}

// RunTasks carries out the command line that follows the word "tasks".
func RunTasks(ctx context.Context, args []string, stdout io.Writer) error {
	c, err := parseTasks(args)
	if err != nil {
		return misused("tasks", tasksUsage, stdout, err)
	}
	var open connections
	defer open.close()
	steps, pool, err := open.postgresSteps(ctx, c.steps)
	if err != nil {
		return fmt.Errorf("-steps: %w", err)
	}
	var outcome string
	switch table := jobs.Open(pool, steps, c.schema); c.verb {
	case "list":
		return c.list(ctx, table, stdout)
	case "retry":
		outcome, err = "It is due now, unless it is already running.", table.Retry(ctx, c.id)
	default:
		outcome, err = "Ended: no further step of it will commit.", table.End(ctx, c.id, c.reason)
	}
	if err != nil {
		return fmt.Errorf("task %d: %w", c.id, err)
	}
	_, err = fmt.Fprintln(stdout, outcome)
	return err
}

func parseTasks(args []string) (c tasksCommand, err error) {
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		c.verb, args = args[0], args[1:]
	}
	flags := flag.NewFlagSet("tasks", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	c.steps.register(flags)
	flags.StringVar(&c.schema, "schema", "", "")
	switch c.verb {
	case "list":
		flags.StringVar(&c.service, "service", "", "")
	case "end":
		flags.StringVar(&c.reason, "reason", "", "")
		fallthrough
	default:
		flags.Int64Var(&c.id, "id", 0, "")
	}
	switch err := flags.Parse(args); {
	case err != nil:
		return c, err
	case c.verb != "list" && c.verb != "retry" && c.verb != "end":
		return c, errors.New("say list, retry or end")
	case flags.NArg() > 0:
		return c, fmt.Errorf("%q belongs to no flag", flags.Arg(0))
	case !strings.HasPrefix(c.steps.where, "postgres"):
		return c, errors.New("-steps must be the postgres:// URL of the tasks' database")
	case c.verb != "list" && c.id == 0:
		return c, errors.New("-id is missing")
	}
	return c, nil
}

func (c tasksCommand) list(ctx context.Context, table *jobs.Table, w io.Writer) error {
	total := 0
	for task, err := range table.List(ctx, c.service) {
		if err != nil {
			return err
		}
		var text fields
		text.add("id", fmt.Sprint(task.ID))
		text.add("task", word(task.Name)+" of "+word(task.Service))
		if task.Caller != (store.Key{}) {
			text.add("caller", task.Caller.String())
		}
		text.add("began", timeText(task.Began))
		text.addSteps(task.Steps)
		if task.Failures > 0 {
			text.add("failures", fmt.Sprintf("%d, the last with %q", task.Failures, task.LastError))
		}
		if task.Running {
			text.add("next run", "under way")
		} else {
			text.add("next run", timeText(task.NextRun))
		}
		if _, err := fmt.Fprintln(w, text.String()); err != nil {
			return err
		}
		total++
	}
	_, err := fmt.Fprintln(w, "Unfinished tasks:", total)
	return err
}
