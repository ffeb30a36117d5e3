# One side of a pair in mutual TLS. The test adds the arguments that name the other side.
apiVersion: v1
kind: Service
metadata:
  name: peer
spec:
  selector: {app.kubernetes.io/name: peer}
  ports:
    - {name: tls, port: 443, targetPort: 8443}
    - {name: console, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: peer
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: peer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: peer}
    spec:
      containers:
        - name: peer
          image: sample-operator:dev
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tls}
