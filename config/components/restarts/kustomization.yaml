# Turns restarts on in any base or file that holds certlet's Deployment.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - ../../addons/restarts
patches:
  - target:
      kind: Deployment
      name: certlet
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --restarts}
