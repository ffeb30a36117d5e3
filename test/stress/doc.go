// Package stress tests certlet's promises on real control planes while something is
// going wrong: a webhook hangs, a leader is paused, a Secret cannot be written. The tests
// mostly wait for deadlines, so they have the build tag "stress" and a target of their own.
package stress
