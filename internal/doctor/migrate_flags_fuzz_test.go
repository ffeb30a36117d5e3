package doctor

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/certlet/certlet/internal/install"
)

// A flag overrides cert-manager's configuration file, whatever that holds, and no setting is added twice.
func FuzzAddConfiguration(f *testing.F) {
	f.Add("clusterResourceNamespace: other\nfeatureGates: {OtherNames: false, NameConstraints: true}\ncontrollers: ['*', -issuers]")
	f.Add("\ufeffingressShimConfig: &a\r\n  defaultIssuerName: 7\r\ngatewayAPI: *a\r\nleaderElectionConfig: {enabled: no}\r\n")
	f.Add(`{"featureGates": null, "pemSizeLimitsConfig": {"maxBundleSize": 1e6}, "controllers": [1, {}]}`)
	f.Add("- not a map")
	given := install.Flags{"cluster-resource-namespace": "given", "feature-gates": "OtherNames=true"}
	f.Fuzz(func(t *testing.T, file string) {
		c := Component{Flags: maps.Clone(given)}
		if err := c.AddConfiguration([]byte(file)); err != nil && !maps.Equal(c.Flags, given) {
			t.Errorf("%q is refused, and yet gives %q", file, c.Flags)
		}
		if c.Flags["cluster-resource-namespace"] != "given" || !strings.HasPrefix(c.Flags["feature-gates"], given["feature-gates"]) {
			t.Errorf("%q overrides a flag: %q", file, c.Flags)
		}
		once := maps.Clone(c.Flags)
		if _ = c.AddConfiguration([]byte(file)); !maps.Equal(c.Flags, once) {
			t.Errorf("%q gives %q, and a second time %q", file, once, c.Flags)
		}
	})
}

// cert-manager reads a feature gate's value with strconv.ParseBool, and drops the space around it.
func FuzzLostFeatureGateIsReported(f *testing.F) {
	for _, seed := range []string{"true", "false", "True", "1", " true"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		on, err := strconv.ParseBool(strings.Trim(value, " "))
		if err != nil {
			return // cert-manager does not start
		}
		c := &Component{Flags: install.Flags{"feature-gates": "OtherNames=true,UseCertificateRequestBasicConstraints=" + value}}
		findings := Installation{Controller: c}.checkFlags(c)
		if reported := slices.ContainsFunc(findings, func(f Finding) bool { return f.Reason == UnsupportedFlag }); reported != on {
			t.Errorf("with the value %q the findings are %+v", value, findings)
		}
	})
}
