// Package mocks has a mock of store.Store, for injecting errors in tests.
package mocks
