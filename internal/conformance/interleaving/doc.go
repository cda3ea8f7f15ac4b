// Package interleaving tests commands that overlap on a store whose requests
// stall, fail, arrive late or arrive twice. It has no code of its own.
package interleaving
