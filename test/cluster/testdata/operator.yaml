# The sample operator. It serves whatever is in the Secret "tls".
apiVersion: v1
kind: Service
metadata:
  name: webhook
spec:
  selector: {app.kubernetes.io/name: webhook}
  ports:
    - {port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: webhook
spec:
  # Two pods see a changed Secret at different times.
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: webhook}
  template:
    metadata:
      labels: {app.kubernetes.io/name: webhook}
    spec:
      containers:
        - name: webhook
          image: sample-operator:dev
          ports:
            - containerPort: 8443
          readinessProbe:
            tcpSocket: {port: 8443}
            periodSeconds: 2
            timeoutSeconds: 10
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: tls}
