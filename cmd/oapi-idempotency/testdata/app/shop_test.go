package app

import (
	"context"
	"sync/atomic"

	"github.com/labstack/echo/v4"

	"app/plain"
	"app/strict"
)

// A shop counts its runs, and fails on one item.
type shop struct{ runs atomic.Int64 }

func (s *shop) order(item string) (run int64, err error) {
	if run = s.runs.Add(1); item == "broken" {
		return 0, echo.ErrInternalServerError
	}
	return run, nil
}

type plainShop struct{ *shop }

func (s plainShop) serve(c echo.Context) error {
	var order plain.Order
	if err := c.Bind(&order); err != nil {
		return err
	}
	run, err := s.order(order.Item)
	if err != nil {
		return err
	}
	return c.JSON(201, plain.Receipt{Run: run})
}

func (s plainShop) OrderDefault(c echo.Context) error { return s.serve(c) }
func (s plainShop) OrderRepass(c echo.Context) error  { return s.serve(c) }
func (s plainShop) OrderAeses(c echo.Context) error   { return s.serve(c) }
func (s plainShop) OrderStripe(c echo.Context) error  { return s.serve(c) }
func (s plainShop) OrderIETF(c echo.Context) error    { return s.serve(c) }

type strictShop struct{ *shop }

func (s strictShop) OrderDefault(_ context.Context, r strict.OrderDefaultRequestObject) (strict.OrderDefaultResponseObject, error) {
	run, err := s.order(r.Body.Item)
	return strict.OrderDefault201JSONResponse{Run: run}, err
}

func (s strictShop) OrderRepass(_ context.Context, r strict.OrderRepassRequestObject) (strict.OrderRepassResponseObject, error) {
	run, err := s.order(r.Body.Item)
	return strict.OrderRepass201JSONResponse{Run: run}, err
}

func (s strictShop) OrderAeses(_ context.Context, r strict.OrderAesesRequestObject) (strict.OrderAesesResponseObject, error) {
	run, err := s.order(r.Body.Item)
	return strict.OrderAeses201JSONResponse{Run: run}, err
}

func (s strictShop) OrderStripe(_ context.Context, r strict.OrderStripeRequestObject) (strict.OrderStripeResponseObject, error) {
	run, err := s.order(r.Body.Item)
	return strict.OrderStripe201JSONResponse{Run: run}, err
}

func (s strictShop) OrderIETF(_ context.Context, r strict.OrderIETFRequestObject) (strict.OrderIETFResponseObject, error) {
	run, err := s.order(r.Body.Item)
	return strict.OrderIETF201JSONResponse{Run: run}, err
}
