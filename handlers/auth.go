package handlers

import (
	"cmp"
	"context"
	"net/http"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/labstack/echo/v4"
)

// A caller is a user of an organisation, or else an account.
type caller struct {
	organisation, user string
	account            string
}

// The test credentials. They are published, and guard nothing of value.
var (
	testUsers = map[string]caller{
		"rstr_test_org1_user1": {organisation: "org1", user: "user1"},
		"rstr_test_org1_user2": {organisation: "org1", user: "user2"},
		"rstr_test_org2_user1": {organisation: "org2", user: "user1"},
	}
	testAccounts = map[string]caller{
		"sk_test_account1": {account: "account1"},
		"sk_test_account2": {account: "account2"},
	}
)

// Scope is the plugin's scope for this API: the caller's account, or else its
// organisation and user. It names the caller and not the credential, so a retry
// with a fresh token still gets its replay.
func Scope(c echo.Context) ([]string, error) {
	who := callerOf(c.Request().Context())
	if who.account != "" {
		return []string{who.account}, nil
	}
	return []string{who.organisation, who.user}, nil
}

type callerKey struct{}

func callerOf(ctx context.Context) caller {
	who, _ := ctx.Value(callerKey{}).(caller)
	return who
}

// authenticate asks each request for the credential that the spec gives its
// operation, and puts the caller in its context.
func (s *server) authenticate(spec *openapi3.T) echo.MiddlewareFunc {
	identify := map[string]func(echo.Context) (caller, error){"bearer": s.userOf, "apiKey": accountOf}
	schemes := securitySchemes(spec)
	return func(next echo.HandlerFunc) echo.HandlerFunc {
		return func(c echo.Context) error {
			req := c.Request()
			scheme, listed := schemes[req.Method+" "+c.Path()]
			if !listed {
				return echo.ErrNotFound
			} else if scheme == "" {
				return next(c)
			}
			who, err := identify[scheme](c)
			if err != nil {
				return err
			}
			c.SetRequest(req.WithContext(context.WithValue(req.Context(), callerKey{}, who)))
			return next(c)
		}
	}
}

// securitySchemes returns the one scheme of each operation, or "" for a public
// one, by method and Echo route.
func securitySchemes(spec *openapi3.T) map[string]string {
	toRoute := strings.NewReplacer("{", ":", "}", "")
	schemes := map[string]string{}
	for path, item := range spec.Paths.Map() {
		for method, op := range item.Operations() {
			route := method + " " + toRoute.Replace(path)
			schemes[route] = ""
			for _, requirement := range *cmp.Or(op.Security, &spec.Security) {
				for name := range requirement {
					schemes[route] = name
				}
			}
		}
	}
	return schemes
}

func accountOf(c echo.Context) (caller, error) {
	if who, ok := testAccounts[c.Request().Header.Get("X-Api-Key")]; ok {
		return who, nil
	}
	return caller{}, unauthenticated("Send a valid API key in the x-api-key header")
}

func (s *server) userOf(c echo.Context) (caller, error) {
	scheme, token, _ := strings.Cut(c.Request().Header.Get(echo.HeaderAuthorization), " ")
	if strings.EqualFold(scheme, "Bearer") {
		if who, ok, err := s.holderOf(c.Request().Context(), strings.TrimSpace(token)); ok || err != nil {
			return who, err
		}
	}
	c.Response().Header().Set(echo.HeaderWWWAuthenticate, "Bearer")
	return caller{}, unauthenticated("Send a valid bearer token in the Authorization header")
}

func unauthenticated(message string) error {
	return &problem{http.StatusUnauthorized, "unauthorized", message}
}
