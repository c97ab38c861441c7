package plugin

import (
	"errors"

	"github.com/labstack/echo/v4"
)

// SingleTenant is the Scope of an API whose callers all trust each other: any
// of them who knows a key and its request gets the answer.
func SingleTenant(echo.Context) ([]string, error) {
	return []string{"single-tenant"}, nil // part of stored hashes
}

// ErrAnonymous is returned by a Scope to run a request unprotected, as if it had
// no key, because there is nobody whose key it could be.
var ErrAnonymous = errors.New("the caller is anonymous")

var errEmptyScope = errors.New("the scope is empty or has an empty string, most likely because authentication " +
	"runs after the plugin; move it to Echo's Use or to Routes.Before, as strict middleware runs too late")
