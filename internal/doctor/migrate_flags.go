package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/certlet/certlet/internal/install"
	"github.com/certlet/certlet/internal/mode"
)

// Component is cert-manager's controller or its cainjector.
type Component struct {
	Object
	// Flags include the settings of its configuration file.
	Flags install.Flags
	// Gaps are why its configuration file is unknown. They become notes, since an earlier release's role reads no ConfigMap.
	Gaps []Gap
}

// A setting is a flag of cert-manager's that changes what is issued, injected or reachable. Those
// for ACME, logs, listen addresses and tuning are left out: nothing that certlet does depends on them.
type setting struct {
	flag string
	// field is its path in a configuration file.
	field string
	// usual is the value with which cert-manager acts as certlet does by default.
	usual string
	// loss says what certlet does instead. It is empty if `certlet run` has the same flag.
	loss string
}

const (
	fixedLimits  = "certlet's limits on the size of PEM data are fixed"
	plainMetrics = "certlet serves its metrics without TLS"
	injectsAll   = "certlet injects every annotated object"
	noLease      = "certlet knows that cert-manager is running by its Leases, and may write beside it until it is removed"
)

var controllerSettings = []setting{
	{install.ResourceNamespaceFlag, "clusterResourceNamespace", install.DefaultResourceNamespace, ""},
	{"enable-certificate-owner-ref", "enableCertificateOwnerRef", "false", ""},
	{"default-issuer-name", "ingressShimConfig.defaultIssuerName", "", ""},
	{"default-issuer-kind", "ingressShimConfig.defaultIssuerKind", "Issuer", ""},
	{"default-issuer-group", "ingressShimConfig.defaultIssuerGroup", "cert-manager.io", ""},
	{"certificate-request-minimum-backoff-duration", "certificateRequestMinimumBackoffDuration", "1h", ""},
	{"certificate-request-maximum-backoff-duration", "certificateRequestMaximumBackoffDuration", "32h", ""},

	{"leader-elect", "leaderElectionConfig.enabled", "true", noLease},
	{"auto-certificate-annotations", "ingressShimConfig.defaultAutoCertificateAnnotations", "kubernetes.io/tls-acme", "certlet knows only kubernetes.io/tls-acme"},
	{"extra-certificate-annotations", "ingressShimConfig.extraCertificateAnnotations", "", "certlet copies no such annotation from an Ingress to its Certificate"},
	{"copied-annotation-prefixes", "copiedAnnotationPrefixes", "*,-kubectl.kubernetes.io/,-fluxcd.io/,-argocd.argoproj.io/", "certlet copies the annotations that cert-manager copies by default"},
	{"gateway-api-extra-protocols", "gatewayAPI.extraProtocols", "", "certlet serves only HTTPS and TLS listeners"},
	{"max-certificate-size", "pemSizeLimitsConfig.maxCertificateSize", "", fixedLimits},
	{"max-private-key-size", "pemSizeLimitsConfig.maxPrivateKeySize", "", fixedLimits},
	{"max-certificate-chain-length", "pemSizeLimitsConfig.maxChainLength", "", fixedLimits},
	{"max-certificate-bundle-size", "pemSizeLimitsConfig.maxBundleSize", "", fixedLimits},
	{"metrics-tls-cert-file", "metricsTLSConfig.filesystem.certFile", "", plainMetrics},
	{"metrics-dynamic-serving-ca-secret-name", "metricsTLSConfig.dynamic.secretName", "", plainMetrics},
}

var injectorSettings = []setting{
	{"leader-elect", "leaderElectionConfig.enabled", "true", noLease},
	{"namespace", "namespace", "", "certlet injects from every namespace that it serves"},
	{"ignore-namespaces", "ignoreNamespaces", "", "certlet injects from every namespace that it serves"},
	{"enable-certificates-data-source", "enableDataSourceConfig.certificates", "true", injectsAll},
	{"enable-validatingwebhookconfigurations-injectable", "enableInjectableConfig.validatingWebhookConfigurations", "true", injectsAll},
	{"enable-mutatingwebhookconfigurations-injectable", "enableInjectableConfig.mutatingWebhookConfigurations", "true", injectsAll},
	{"enable-customresourcedefinitions-injectable", "enableInjectableConfig.customResourceDefinitions", "true", injectsAll},
	{"enable-apiservices-injectable", "enableInjectableConfig.apiServices", "true", injectsAll},
}

// translatedFields are the paths of the flags that certlet has under another name.
var translatedFields = map[string]string{"controllers": "controllers", "leader-election-namespace": "leaderElectionConfig.namespace"}

// gateLosses holds the feature gates that change what is issued, each with the value that certlet cannot match.
var gateLosses = map[string]string{
	"ExperimentalCertificateSigningRequestControllers=true": "certlet signs no CertificateSigningRequest",
	"UseCertificateRequestBasicConstraints=true":            "certlet puts no basic constraints in a request",
	"DefaultPrivateKeyRotationPolicyAlways=false":           "certlet makes a new key at each renewal unless a Certificate has rotationPolicy Never",
}

const approver = "certificaterequests-approver"

// AddConfiguration adds the settings of a configuration file of cert-manager's. A flag overrides the file.
func (c *Component) AddConfiguration(file []byte) error {
	var document json.RawMessage
	if err := yaml.Unmarshal(file, &document); err != nil {
		return err
	}
	values, fields := flatten("", document), maps.Clone(translatedFields)
	for _, s := range slices.Concat(controllerSettings, injectorSettings) {
		fields[s.flag] = s.field
	}
	for flag, field := range fields {
		if _, set := c.Flags[flag]; !set && values[field] != "" {
			c.Flags[flag] = values[field]
		}
	}
	for _, field := range slices.Sorted(maps.Keys(values)) {
		if gate, ok := strings.CutPrefix(field, "featureGates."); ok && !strings.Contains(c.Flags["feature-gates"], gate+"=") {
			c.Flags["feature-gates"] += "," + gate + "=" + values[field]
		}
	}
	return nil
}

// flatten gives each value of a JSON document, by its path, as a flag would have it.
func flatten(path string, document json.RawMessage) map[string]string {
	var (
		fields map[string]json.RawMessage
		items  []string
		text   string
	)
	switch {
	case json.Unmarshal(document, &fields) == nil:
		values := map[string]string{}
		for name, field := range fields {
			maps.Copy(values, flatten(strings.TrimPrefix(path+"."+name, "."), field))
		}
		return values
	case json.Unmarshal(document, &items) == nil:
		text = strings.Join(items, ",")
	case json.Unmarshal(document, &text) != nil:
		text = string(document)
	}
	return map[string]string{path: text}
}

// checkFlags gives one finding for all that must be carried over, and one for each flag that cannot be.
func (in Installation) checkFlags(c *Component) []Finding {
	var findings []Finding
	lose := func(flag, value, loss string) {
		findings = append(findings, Finding{
			Reason: UnsupportedFlag, Status: Warning,
			Cause: fmt.Sprintf("It runs with --%s=%s, which has no counterpart: %s.", flag, value, loss),
			Fix:   "Check that nothing depends on that setting, or keep cert-manager.",
		})
	}
	settings := injectorSettings
	if c == in.Controller {
		settings = controllerSettings
		findings = in.carryOver()
	}
	for _, s := range settings {
		if value, set := c.Flags[s.flag]; set && s.loss != "" && !sameValue(value, s.usual) {
			lose(s.flag, value, s.loss)
		}
	}
	for gate := range strings.SplitSeq(c.Flags["feature-gates"], ",") {
		name, value, _ := strings.Cut(gate, "=")
		on, err := strconv.ParseBool(strings.TrimSpace(value))
		gate = strings.TrimSpace(name) + "=" + strconv.FormatBool(on)
		if loss := gateLosses[gate]; err == nil && loss != "" {
			lose("feature-gates", gate, loss)
		}
	}
	if slices.ContainsFunc(c.Flags.List("controllers"), func(name string) bool { return strings.HasPrefix(name, "-") && name != "-"+approver }) || choosesControllers(c.Flags) {
		lose("controllers", c.Flags["controllers"], "certlet runs all of its controllers")
	}
	return findings
}

// choosesControllers reports whether --controllers names all that run, and not exceptions to the default.
func choosesControllers(flags install.Flags) bool {
	names := flags.List("controllers")
	return !slices.Contains(names, "*") && slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "-") })
}

// carryOver lists the flags that certlet needs in order to act as cert-manager does, and lacks so far.
func (in Installation) carryOver() []Finding {
	flags := in.Controller.Flags
	var theirs, installArgs, runArgs []string
	for _, s := range controllerSettings {
		if value, set := flags[s.flag]; set && s.loss == "" && !sameValue(value, cmp.Or(in.Certlet[s.flag], s.usual)) {
			theirs, runArgs = append(theirs, "--"+s.flag+"="+value), append(runArgs, "--"+s.flag+"="+value)
		}
	}
	if namespace := flags["namespace"]; namespace != "" && in.Certlet["namespaces"] == "" {
		theirs, installArgs = append(theirs, "--namespace="+namespace), append(installArgs, "--namespaces="+namespace)
	}
	controllers := flags.List("controllers")
	if _, set := in.Certlet["approve-signers"]; !set && (slices.Contains(controllers, "-"+approver) || choosesControllers(flags) && !slices.Contains(controllers, approver)) {
		theirs, runArgs = append(theirs, "--controllers="+flags["controllers"]), append(runArgs, "--approve-signers=")
	}
	watched := in.Certlet.LeaseNamespaces()
	needed := watched
	for _, c := range []*Component{in.Controller, in.Injector} {
		if c != nil && c.Flags["leader-election-namespace"] != "" && !slices.Contains(needed, c.Flags["leader-election-namespace"]) {
			namespace := c.Flags["leader-election-namespace"]
			theirs, needed = append(theirs, "--leader-election-namespace="+namespace), append(slices.Clip(needed), namespace)
		}
	}
	if len(needed) > len(watched) {
		runArgs = append(runArgs, "--"+mode.LeaseNamespacesFlag+"="+strings.Join(needed, ","))
	}
	if len(theirs) == 0 {
		return nil
	}
	if len(runArgs) > 0 {
		installArgs = slices.Concat(installArgs, []string{"--"}, runArgs)
	}
	return []Finding{{
		Reason: CarryFlag, Status: Warning,
		Cause: fmt.Sprintf("It runs with %s, and certlet acts otherwise unless it is told the same.", strings.Join(theirs, " ")),
		Fix: "Add these flags to any that certlet has. In the chart they go in extraArgs, but for the values namespaces and approveSigners: " +
			command(append([]string{"certlet", "install", "--mode", "auto"}, installArgs...)...),
	}}
}

// sameValue takes 1h for 60m, and True for true.
func sameValue(a, b string) bool {
	durationA, errA := time.ParseDuration(a)
	durationB, errB := time.ParseDuration(b)
	if errA == nil && errB == nil {
		return durationA == durationB
	}
	boolA, errA := strconv.ParseBool(a)
	boolB, errB := strconv.ParseBool(b)
	return a == b || errA == nil && errB == nil && boolA == boolB
}
