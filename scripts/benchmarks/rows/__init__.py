"""The table of docs/performance.md. Each row is a function that yields its lines."""
from . import sampling, switching, tracing, whole_runs

ROWS = {
    "true": whole_runs.record_true,
    "tick": sampling.tick,
    "recorder-cpu": sampling.recorder_cpu,
    "ping-pong": switching.ping_pong,
    "bystander": switching.bystander,
    "redis": switching.redis,
    "size": whole_runs.size,
    "report": whole_runs.report,
    "memory": whole_runs.memory,
    "script-start": tracing.script_start,
    "script-count": tracing.script_count,
    "call": tracing.call,
}
