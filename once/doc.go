// Package once gives a handler its effect exactly once, in the application's own
// database.
//
// The plugin's store and your database cannot commit together. So a handler can
// commit and still run again, after a crash or the loss of a record. A step closes
// that gap, by committing its result with its effect:
//
//	steps, err := pgxonce.New(ctx, pool, pgxonce.Config{}) // or sqlonce, for database/sql
//	p, err := plugin.New(plugin.Config{Store: records, Steps: steps, Scope: scope})
//
//	payment, err := once.Do(ctx, steps, "pay", func(tx pgx.Tx) (Payment, error) { ... })
//
// An operation whose effects are all steps can say "abandoned: rerun".
//
// # Guarantees
//
//   - For one key, a step commits at most once until the key expires. A later
//     attempt gets the first result, and the function is not called.
//   - Attempts at a key take turns, so a rerun waits for a commit that is under way.
//     One that has lost its key commits nothing more, and is given no result.
//   - A function that fails or panics is rolled back, and leaves no trace. One whose
//     transaction ends under it is not reported as done, and if any of its work may
//     have committed, no step of the key runs until an operator has decided. What it
//     writes after a rollback is found out only if the server lives until it returns.
//   - No new step commits while the key has one that this attempt has not asked for,
//     unless either is under [AnyOrder]; nor while a [Call] has no result.
//   - The plugin stores no failure that may hide a step. See [ErrOverruled].
//   - For a request without a key, a step is a plain transaction. Outside any request
//     it is an error, unless the context is [Unkeyed].
//
// A request's steps each have their own name, run one at a time, do not nest, and
// must end before the handler does. Servers judge expiry by their own clocks, which
// must agree to within a minute.
//
// Different keys do not wait for each other, with two exceptions. SQLite has one writer
// at a time. In InnoDB, an [In] that waited for another attempt, which then rolled back,
// can hold up the keys whose hashes are next to its own until its transaction ends.
//
// # Results
//
// A result is stored with encoding/json, and the first attempt too gets it as it was
// stored. A step whose result would lose a field that is not zero fails before it
// commits. These are no loss: a field tagged `json:"-"`, whatever a type's own
// marshalling leaves out, nil for empty, and the type of a value inside an interface.
//
// A result's type may gain fields. If it loses or renames one, a rerun of a step from
// before that gets an error, and never a second effect.
package once
