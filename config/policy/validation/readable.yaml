# The CRDs admit values that their Go types cannot hold, such as the duration
# 90d, and one such object keeps a typed client from listing its kind in any
# namespace. So this policy fails closed.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-readable
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificates, certificaterequests, issuers, clusterissuers]
        scope: '*'
  matchConditions:
    - name: new-spec
      expression: oldObject == null || oldObject.?spec != object.?spec
    - name: has-such-values
      expression: >-
        has(object.spec) && dyn(object.spec).exists(field, field in [
          'duration', 'renewBefore', 'renewBeforePercentage', 'renewal', 'revisionHistoryLimit', 'acme'])
  variables:
    - name: spec
      expression: dyn(object.spec)
    - name: solvers
      expression: variables.spec.?acme.?solvers.orValue([])
    - name: durations
      expression: >-
        ['duration', 'renewBefore'].map(f, f in variables.spec, variables.spec[f]) +
        variables.spec.?renewal.?windows.orValue([]).map(w, w.windowDuration) +
        variables.solvers.map(s, has(s.waitInsteadOfSelfCheck), s.waitInsteadOfSelfCheck)
    - name: unreadable
      # duration() fails on what is well formed but too long, about 292 years.
      expression: >-
        variables.durations.filter(d,
          !d.matches('^[-+]?(0|(([0-9]+[.]?[0-9]*|[.][0-9]+)([nuµμm]?s|m|h))+)$') || duration(d) != duration(d))
    - name: solverPods
      expression: >-
        variables.solvers.map(s, s.?http01.?ingress.?podTemplate.?spec.orValue({})) +
        variables.solvers.map(s, s.?http01.?gatewayHTTPRoute.?podTemplate.?spec.orValue({}))
  validations:
    - expression: size(variables.unreadable) == 0
      messageExpression: >-
        'spec: found the duration ' + strings.quote(variables.unreadable[?0].orValue('')) +
        ', want hours, minutes and seconds, such as 2160h for 90 days or 1h30m'
    - expression: >-
        ['revisionHistoryLimit', 'renewBeforePercentage'].all(f,
          !(f in variables.spec) || variables.spec[f] >= -2147483648 && variables.spec[f] <= 2147483647)
      message: "spec: found a revisionHistoryLimit or renewBeforePercentage beyond 32 bits, want a small number"
    - expression: >-
        variables.solverPods.all(pod,
          pod.?affinity.orValue({}).all(kind, pod.affinity[kind].?preferredDuringSchedulingIgnoredDuringExecution.orValue([])
            .all(term, term.weight >= -2147483648 && term.weight <= 2147483647)) &&
          pod.?resources.orValue({}).all(kind, pod.resources[kind]
            .all(name, !string(pod.resources[kind][name]).matches('[eE][-+]?([0-9]*[.]|[0-9]{3})'))))
      message: "spec.acme.solvers: found a pod template with a weight beyond 32 bits or an unreadable exponent, want plain numbers"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-readable
spec:
  policyName: certlet-readable
  validationActions: [Deny]
