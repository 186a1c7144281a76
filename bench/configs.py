#!/usr/bin/env python3
"""Times `ironwake render` against talosctl, and `ironwake check` as the fleet grows."""

import argparse
import json
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

BASE = Path(__file__).parent.parent / "tests/data/talos-patches/bases/v1.9-controlplane.yaml"
CLASSES = 100
RACKS = 40
MODELS = CLASSES - RACKS - 1
FLEETS = (1_000, 10_000)
LEAST_SPEEDUP = 10
LEAST_SPEEDUP_WITH_VERDICT = 5
# Time per server may grow by this much before growth stops counting as linear.
MOST_GROWTH = 1.5

PATCHES = (
    "- {op: replace, path: /machine/install/disk, value: /dev/nvme0n1}\n",
    """\
machine:
  kubelet:
    extraArgs: {rotate-server-certificates: true}
  network:
    interfaces: [{interface: eth0, dhcp: true, vip: {ip: 192.0.2.5}}]
cluster:
  network:
    podSubnets: [10.10.0.0/16]
""",
)

Command = list[str | Path]


def manifest(kind: str, name: str, spec: dict[str, object], labels: dict[str, str]) -> str:
    metadata = {"name": name, "labels": labels}
    return json.dumps(
        {
            "apiVersion": "metal.sidero.dev/v1alpha2",
            "kind": kind,
            "metadata": metadata,
            "spec": spec,
        }
    )


def classes() -> list[str]:
    """One class for all, one for each model and one for each rack: three layers a server."""
    specs: dict[str, dict[str, object]] = {
        "site": {"strategicPatches": ["machine: {time: {servers: [ntp.example.com]}}"]}
    }
    for model in range(MODELS):
        specs[f"model-{model}"] = {
            "qualifiers": {
                "hardware": [{"system": {"productName": f"M{model}"}}],
                "expressions": [
                    {"field": "memory.totalSize", "operator": "Gte", "values": ["8Gi"]}
                ],
            },
            "installDisk": {"type": "NVMe"},
            "wipe": {"protect": [{"type": "HDD"}]},
            "strategicPatches": [f"machine: {{nodeLabels: {{model: m{model}}}}}"],
        }
    for rack in range(RACKS):
        specs[f"rack-{rack}"] = {
            "selector": {"matchLabels": {"rack": str(rack)}},
            "configPatches": [{"op": "add", "path": "/machine/env", "value": {"RACK": str(rack)}}],
        }
    return [manifest("ServerClass", name, spec, {}) for name, spec in specs.items()]


def server(number: int) -> str:
    disks = [
        {
            "deviceName": "/dev/nvme0n1",
            "type": "NVMe",
            "size": 512 * 10**9,
            "wwid": f"eui.{number}",
        },
        {"deviceName": "/dev/sda", "type": "HDD", "size": 4 * 10**12, "wwid": f"naa.{number}"},
    ]
    hardware = {
        "system": {"manufacturer": "Example", "productName": f"M{number % MODELS}"},
        "memory": {"totalSize": "64 GB"},
        "storage": {"devices": disks},
    }
    name = str(uuid.UUID(int=(1 << 127) + number))
    return manifest("Server", name, {"hardware": hardware}, {"rack": str(number % RACKS)})


def seconds(command: Command) -> float:
    """How long the whole process takes. One that fails is not timed."""
    start = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    elapsed = time.perf_counter() - start
    if done.returncode != 0:
        sys.exit(f"{command[0]} {command[1]} failed: {done.stderr.decode()}")
    return elapsed


def medians(commands: list[Command], runs: int) -> list[float]:
    """The commands take turns, so that other load on the machine falls on all alike."""
    rounds = [[seconds(command) for command in commands] for _ in range(runs + 1)]
    return [statistics.median(times) for times in zip(*rounds[1:])]


def bench_render(ironwake: Path, folder: Path, runs: int) -> bool:
    ours: Command = [ironwake, "render", "--base", BASE]
    theirs: Command = ["talosctl", "machineconfig", "patch", BASE]
    for number, text in enumerate(PATCHES):
        patch = folder / f"patch-{number}.yaml"
        patch.write_text(text)
        ours += ["--patch", patch]
        theirs += ["--patch", f"@{patch}"]
    our_time, their_time = medians([ours, theirs], runs)
    speedup = their_time / our_time
    print(f"ironwake render               {our_time * 1000:9.1f} ms")
    print(f"talosctl machineconfig patch  {their_time * 1000:9.1f} ms")
    print(f"  {speedup:.1f} times as fast; the aim is at least {LEAST_SPEEDUP}")
    return speedup >= LEAST_SPEEDUP


def bench_verdict(ironwake: Path, folder: Path, runs: int) -> bool:
    """Both sides apply the same patches, and then judge the result as Talos would."""
    patched, fleet = folder / "patched.yaml", folder / "one-server.yaml"
    disk = {"deviceName": "/dev/nvme0n1", "type": "NVMe", "size": 512 * 10**9, "wwid": "eui.1"}
    hardware = {"storage": {"devices": [disk]}}
    spec: dict[str, object] = {"strategicPatches": PATCHES, "hardware": hardware}
    name = str(uuid.UUID(int=1 << 127))
    fleet.write_text(manifest("Server", name, spec, {}))
    ours: Command = [ironwake, "render", name, "-f", fleet, "--base", BASE]
    patch: Command = ["talosctl", "machineconfig", "patch", BASE, "--output", patched]
    for text in PATCHES:
        patch += ["--patch", text]
    validate: Command = ["talosctl", "validate", "--mode", "metal", "--config", patched]
    our_time, *their_times = medians([ours, patch, validate], runs)
    speedup = sum(their_times) / our_time
    print(f"ironwake render SERVER        {our_time * 1000:9.1f} ms")
    print(f"talosctl patch, then validate {sum(their_times) * 1000:9.1f} ms")
    print(f"  {speedup:.1f} times as fast; the aim is at least {LEAST_SPEEDUP_WITH_VERDICT}")
    return speedup >= LEAST_SPEEDUP_WITH_VERDICT


def bench_check(ironwake: Path, folder: Path, runs: int) -> bool:
    commands: list[Command] = []
    for size in FLEETS:
        fleet = folder / f"fleet-{size}.yaml"
        fleet.write_text("\n---\n".join(classes() + [server(number) for number in range(size)]))
        commands.append([ironwake, "check", "-f", fleet, "--base", BASE, "--skip-talosctl"])
    times = medians(commands, runs)
    for size, elapsed in zip(FLEETS, times):
        print(f"ironwake check, {size:6} servers{elapsed * 1000:9.1f} ms")
    growth = (times[1] / FLEETS[1]) / (times[0] / FLEETS[0])
    print(f"  {growth:.2f} times as long for each server; the aim is at most {MOST_GROWTH}")
    return growth <= MOST_GROWTH


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ironwake", type=Path, help="the binary, such as target/release/ironwake")
    parser.add_argument("--render-runs", type=int, default=50, metavar="N")
    parser.add_argument("--check-runs", type=int, default=3, metavar="N")
    args = parser.parse_args()
    if not args.ironwake.is_file():
        parser.error(f"there is no {args.ironwake}; build it with `cargo build --release`")
    if min(args.render_runs, args.check_runs) < 1:
        parser.error("give at least one run")
    if shutil.which("talosctl") is None:
        parser.error("talosctl is not on PATH; `make tools` puts it in target/tools/bin")
    print(f"{platform.machine()}, {os.cpu_count()} CPUs, load {os.getloadavg()[0]:.1f}; medians")
    with tempfile.TemporaryDirectory() as folder:
        met = [
            bench_render(args.ironwake.resolve(), Path(folder), args.render_runs),
            bench_verdict(args.ironwake.resolve(), Path(folder), args.render_runs),
            bench_check(args.ironwake.resolve(), Path(folder), args.check_runs),
        ]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
