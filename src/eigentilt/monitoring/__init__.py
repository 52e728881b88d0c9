"""Alarms on a process's sensors, and an audit of what can be hidden from them. See docs/monitoring.md."""
