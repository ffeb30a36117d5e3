// Package soak uses all of certlet's features at once, for many minutes, while certlet is
// killed and the API server is restarted. No call may fail, and certlet's memory and
// goroutines must level off. It has the build tag "soak" and a target of its own.
package soak
