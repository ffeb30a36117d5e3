//go:build !v1.19 && !v1.18

package main

import (
	gateways "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/gateways"
	listenersets "github.com/cert-manager/cert-manager/pkg/controller/certificate-shim/listenerset"
)

// gatewayControllers run only with --gateway-api, since they cannot start without its CRDs.
var gatewayControllers = []string{gateways.ControllerName, listenersets.ControllerName}
