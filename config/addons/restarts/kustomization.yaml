# The rights for restarts, with the policy that limits them. The controller also needs
# --restarts, which ../../components/restarts adds.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../policy/restarts
  - ../../rbac/restarts
# kubectl applies in the order of the file, and the policy must come first.
sortOptions:
  order: fifo
labels:
  - pairs:
      app.kubernetes.io/name: certlet
      app.kubernetes.io/managed-by: certlet
