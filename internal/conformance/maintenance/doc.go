// Package maintenance tests that outputs equal their SQL while the inputs change at random. It has no code of its own.
package maintenance
