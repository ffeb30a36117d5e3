# Restarts take the right to patch workloads, and RBAC cannot limit that to one field.
# This lets certlet's account change one annotation of the pod template and nothing else.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: certlet-restarts
  annotations:
    # Argo CD then applies it before the rights, and prunes it after them.
    argocd.argoproj.io/sync-wave: "-1"
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [deployments, statefulsets, daemonsets]
        scope: '*'
      # `certlet install` tries this in a dry run, to see that the policy is in force before it grants the rights.
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [CREATE]
        resources: [secrets]
        resourceNames: [certlet-restarts-probe]
        scope: '*'
  matchConditions:
    # The chart puts in its release's namespace.
    - name: by-certlet
      expression: request.userInfo.username == 'system:serviceaccount:certlet:certlet'
  variables:
    - name: before
      expression: dyn(oldObject)
    - name: after
      expression: dyn(object)
    # The maps on the way to the annotation, each as [path, before, after, exempt keys]. Every
    # other key is compared whole, so a field that a later Kubernetes adds is covered too. An
    # exempt key has a row of its own, or is one that the API server writes on an update.
    - name: maps
      expression: >-
        [[dyn(''), variables.before, variables.after, dyn(['metadata', 'spec'])],
        [dyn('metadata.'), variables.before.metadata, variables.after.metadata,
        dyn(['annotations', 'generation', 'managedFields', 'resourceVersion'])],
        [dyn('metadata.annotations.'), variables.before.metadata.?annotations.orValue(dyn({})), variables.after.metadata.?annotations.orValue(dyn({})),
        dyn(request.kind.kind == 'DaemonSet' ? ['deprecated.daemonset.template.generation'] : [])],
        [dyn('spec.'), variables.before.spec, variables.after.spec, dyn(['template'])],
        [dyn('spec.template.'), variables.before.spec.template, variables.after.spec.template, dyn(['metadata', 'spec'])],
        [dyn('spec.template.spec.'), variables.before.spec.template.spec, variables.after.spec.template.spec, dyn([])],
        [dyn('spec.template.metadata.'), variables.before.spec.template.metadata, variables.after.spec.template.metadata, dyn(['annotations'])],
        [dyn('spec.template.metadata.annotations.'), variables.before.spec.template.metadata.?annotations.orValue(dyn({})),
        variables.after.spec.template.metadata.?annotations.orValue(dyn({})), dyn(['certlet.dev/tls-changed-at'])]]
    # For each of those maps that has any, the paths that were changed, removed or added.
    - name: changes
      expression: >-
        variables.maps.map(m,
        (m[1].filter(key, !(key in m[3]) && !(key in m[2] && m[1][key] == m[2][key])) + m[2].filter(key, !(key in m[3]) && !(key in m[1])))
        .map(key, string(m[0]) + string(key)).join(', ')).filter(paths, paths != '')
  validations:
    - expression: request.kind.kind == 'Secret' || size(variables.changes) == 0
      reason: Forbidden
      message: certlet may change only the annotation certlet.dev/tls-changed-at of a workload's pod template
      messageExpression: >-
        'certlet may change only the annotation certlet.dev/tls-changed-at of the pod template, and this update changes ' +
        variables.changes.join(', ') + '. If it is a restart, a mutating webhook or policy added that: exempt ' +
        request.userInfo.username + ' from it, or update the workload once yourself'
    - expression: request.kind.kind != 'Secret'
      reason: Forbidden
      message: this Secret's name is reserved for a check by certlet install
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: certlet-restarts
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  policyName: certlet-restarts
  validationActions: [Deny]
