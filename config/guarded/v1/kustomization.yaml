# Moves the mutating policies to the version that Kubernetes serves from 1.36, and labels them as certlet's.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs:
      app.kubernetes.io/name: certlet
      app.kubernetes.io/managed-by: certlet
patches:
  - target:
      kind: MutatingAdmissionPolicy(Binding)?
    patch: |
      - {op: replace, path: /apiVersion, value: admissionregistration.k8s.io/v1}
