package table

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// ErrWarned is for a commit that PostgreSQL has made with a warning, as it does when its
// wait for the synchronous standbys is cancelled.
var ErrWarned = errors.New("the commit came with a warning, so a standby may lack it")

// IsConflict reports whether the database refused a transaction because of
// another, so that it may succeed if it is run again.
func IsConflict(err error) bool {
	return hasCode(err, "40001", "40P01", // serialization_failure, deadlock_detected
		"mysql 1213", "mysql 1020", "sqlite 5") // ER_LOCK_DEADLOCK, ER_CHECKREAD, SQLITE_BUSY
}

// IsTimeout reports whether a limit of the database's own ended a wait for a lock.
func IsTimeout(err error) bool {
	return hasCode(err, "55P03", "57014", "mysql 1205") // lock_not_available, query_canceled, ER_LOCK_WAIT_TIMEOUT
}

// IsUnmet reports whether PostgreSQL has divided by zero, as [Require] has it do.
func IsUnmet(err error) bool { return hasCode(err, "22012") }

func hasCode(err error, codes ...string) bool {
	if err == nil {
		return false
	}
	if slices.Contains(codes, codeOf(err)) {
		return true
	}
	switch wrapper := err.(type) { //nolint:errorlint // it walks the tree
	case interface{ Unwrap() error }:
		return hasCode(wrapper.Unwrap(), codes...)
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(wrapper.Unwrap(), func(err error) bool { return hasCode(err, codes...) })
	}
	return false
}

// codeOf returns the code of a driver's own error. Those of MySQL and SQLite are read
// by reflection, as they share no method, and a program should link only its own.
func codeOf(err error) string {
	switch e := err.(type) { //nolint:errorlint // hasCode unwraps
	case interface{ SQLState() string }: // pgx, lib/pq
		return e.SQLState()
	case interface{ Field(byte) string }: // Bun
		return e.Field('C')
	}
	v := reflect.Indirect(reflect.ValueOf(err))
	if v.Kind() != reflect.Struct {
		return ""
	}
	if v.Type().Name() == "MySQLError" {
		return fmt.Sprint("mysql ", v.FieldByName("Number"))
	}
	if !strings.Contains(v.Type().PkgPath(), "sqlite") {
		return ""
	}
	// The low byte of an extended code is the primary one.
	switch code := v.FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, "code") }); {
	case code.CanInt(): // modernc, mattn
		return fmt.Sprint("sqlite ", code.Int()&0xff)
	case code.CanUint(): // ncruces
		return fmt.Sprint("sqlite ", code.Uint()&0xff)
	}
	return ""
}
