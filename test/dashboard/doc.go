// Package dashboard runs every query of the chart's Grafana dashboard on a real Prometheus that
// scrapes two replicas of certlet. It needs that program, so it has the build tag "dashboard".
package dashboard
