package speccheck_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/labstack/echo/v4"

	"github.com/oapi-idempotency/oapi-idempotency/gen"
	"github.com/oapi-idempotency/oapi-idempotency/plugin/speccheck"
)

// The spec wants errors in a nested envelope, but this server has kept Echo's
// own error handler.
func ExampleInstall() {
	e := echo.New()
	e.POST("/v1/charges", func(echo.Context) error { return echo.ErrPaymentRequired })

	spec, err := gen.GetSpec()
	if err != nil {
		log.Fatal(err)
	}
	err = speccheck.Install(e, spec, speccheck.Config{
		Report: func(m speccheck.Mismatch) { fmt.Println(m) },
	})
	if err != nil {
		log.Fatal(err)
	}

	e.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "/v1/charges", nil))
	// Output:
	// POST /v1/charges answered 402: response body doesn't match schema #/components/schemas/Error: property "message" is unsupported | /error: property "error" is missing
}
