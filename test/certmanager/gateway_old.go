//go:build v1.19 || v1.18

package main

// gatewayControllers is empty: only the version that certlet links is compared on Gateways.
var gatewayControllers []string
