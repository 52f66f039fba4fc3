#!/usr/bin/env python3
"""run_tests.py <folder of cbx-run> <class>...: the tests of cbx-run. Exits 77 if there is no GPU.

SEEDS and STEPS make the differential test longer: SEEDS="1 2 3" STEPS=1000.
"""

import ctypes
import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
BIN = Path(sys.argv[1]).resolve()
RUN = BIN / "cbx-run"
PROGRAM = BIN / "preload_program"
PRELOAD = BIN.parent / "lib/libcbx_preload.so"
ENGINE = BIN.parent / "lib/libcbx.so.1"
STAND_IN = os.environ.get("STAND_IN_DRIVER")
HAS_BATCH = STAND_IN != "12.0"
OLD_DRIVER = STAND_IN in ("12.0", "12.8")
MIB = 1 << 20


def run(*command, cwd=None, **settings):
    return subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in settings.items()},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=280,
    )


def total(report, member="taken_copies", **where):
    return sum(row[member] for row in report["copies"] if where.items() <= row.items())


class Case(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)

    def succeed(self, *command, **settings):
        done = run(*command, **settings)
        self.assertEqual(done.returncode, 0, done.stdout[-2000:] + done.stderr)
        return done

    def reported(self, *command, **settings):
        """The run, and the report of the one process in it that copied."""
        file = self.folder / "report.json"
        done = self.succeed(RUN, f"--report={file}", *command, **settings)
        return done, json.loads(file.read_bytes())

    def scenario(self, *words):
        done, report = self.reported(PROGRAM, *words)
        self.assertEqual(done.stderr, "")
        return report


class Differential(Case):
    def test_random_programs(self):
        for seed in os.environ.get("SEEDS", (STAND_IN or "1").replace(".", "")).split():
            with self.subTest(seed=seed):
                self.compare(seed, os.environ.get("STEPS", "120" if OLD_DRIVER else "300"))

    def compare(self, seed, steps):
        # On a busy machine a call may seem to wait. That step is then given far longer.
        patient = []
        while True:
            command = [PROGRAM, "random", seed, steps, *patient]
            expected = self.succeed(*command).stdout.splitlines()
            done, report = self.reported(*command)
            pairs = list(zip(expected, done.stdout.splitlines(), strict=True))
            step = next((n for n, (a, b) in enumerate(pairs) if a != b), None)
            if step is None:
                break
            if step in patient or "; gate" not in expected[step]:
                self.fail("without and with cbx-run:\n" + "\n".join(pairs[step]))
            patient.append(step)
        self.assertEqual(done.stderr, "")
        for sign in ("result 0, waited", "result 0, returned", "result 1", "capture"):
            self.assertTrue(any(sign in line for line in expected), sign)
        self.assertGreater(total(report, direction="up", min_size=MIB), 2)
        self.assertGreater(total(report, direction="down", min_size=MIB), 2)
        self.assertEqual(total(report, **{"from": "pinned"}) > 16, HAS_BATCH)


class Scenarios(Case):
    def test_every_entry_point_is_served(self):
        report = self.scenario("every_entry_point")
        calls = 12 * (7 if HAS_BATCH else 5)
        self.assertEqual(total(report, "taken_bytes"), calls * 3 * MIB)

    def test_lookups_keep_their_meaning(self):
        self.succeed(RUN, PROGRAM, "lookups")

    def test_small_copies_load_no_engine(self):
        self.assertEqual(total(self.scenario("small_copies")), 0)

    def test_doubtful_memory_is_left(self):
        self.assertEqual(total(self.scenario("doubtful_memory")), 0)

    @unittest.skipUnless(HAS_BATCH, "no batch call")
    def test_kernels_load_only_when_nothing_runs(self):
        self.assertEqual(total(self.scenario("loading_kernels")), 2 * 64)

    @unittest.skipUnless(HAS_BATCH, "no batch call")
    def test_a_batch_is_read_during_the_call(self):
        self.assertEqual(total(self.scenario("batch_read_during_call")), 24)

    @unittest.skipUnless(HAS_BATCH, "no batch call")
    def test_the_per_thread_stream_must_be_idle_for_a_batch(self):
        self.assertEqual(total(self.scenario("batch_behind_legacy_stream")), 32)

    def test_a_blocked_thread_keeps_the_engine_out(self):
        self.assertEqual(total(self.scenario("blocked_thread")), 1)

    def test_a_thread_that_blocks_while_the_engine_starts(self):
        self.assertGreaterEqual(total(self.scenario("racing_thread")), 1)

    def test_many_threads(self):
        self.assertGreaterEqual(total(self.scenario("many_threads"), min_size=MIB), 2)

    def test_a_context_that_is_reset(self):
        self.assertEqual(total(self.scenario("reset_context")), 4)

    def test_captures(self):
        self.assertEqual(total(self.scenario("captures")), 1)

    def test_a_forked_child_reports_nothing_of_its_parent(self):
        done, report = self.reported(PROGRAM, "forking")
        self.assertEqual(total(report), 4)
        self.assertEqual(done.stdout, self.succeed(PROGRAM, "forking").stdout)

    def test_the_programs_own_cbx_is_left_alone(self):
        report = self.scenario("own_cbx", ENGINE)
        self.assertEqual((total(report), total(report, "copies", min_size=0)), (2, 0))

    @unittest.skipUnless(STAND_IN, "only the stand-in fails on request")
    def test_a_failing_driver(self):
        self.succeed(RUN, PROGRAM, "failing_driver")

    def test_one_warning_if_cbx_cannot_start(self):
        for settings, cause in [
            ({"CBX_LIBRARY": self.folder / "gone.so"}, "gone.so"),
            ({"CBX_LIBRARY": "libm.so.6"}, "cbx_last_error"),
            ({"CBX_BACKEND": "host"}, "CBX_BACKEND"),
        ]:
            done, report = self.reported(PROGRAM, "one_upload", **settings)
            self.assertRegex(done.stderr, f"\\Acbx-run: cbx cannot start.*{cause}.*\n\\Z")
            self.assertEqual(total(report), 0)


class Reports(Case):
    def test_copies_and_loops(self):
        report = self.scenario("small_copies")
        up = {"from": "pageable", "to": "device", "direction": "up"}
        self.assertEqual(total(report, "copies", min_size=0, **up), 60)
        self.assertEqual(total(report, "bytes", min_size=4096, **up), 10 * 5000)
        self.assertGreater(total(report, "seconds", **up), 0)
        loops = {loop["direction"]: loop for loop in report["loops"]}
        self.assertEqual(len(report["loops"]), 2)
        for direction, facts, function in [
            ("up", (60, 3, 60 * 64, False), "upload_in_a_loop"),
            ("down", (12, 1, 12 * 8192, True), "download_and_wait"),
        ]:
            loop = loops[direction]
            members = ("copies", "loops", "bytes", "waits_after_each")
            self.assertEqual(tuple(loop[name] for name in members), facts)
            self.assertRegex(loop["frames"][0], function + r"\(.* at /.*preload_program\+0x")

    def test_names_stay_text(self):
        program = self.folder / os.fsdecode('josé "解" \\ \x1b\u009b'.encode() + b"\xff\xc3")
        shutil.copy(PROGRAM, program)
        report = self.reported(program, "small_copies")[1]
        self.assertEqual(report["program"], 'josé "解" \\ ????')
        self.assertIn(f" at {self.folder}/{report['program']}+0x", report["loops"][0]["frames"][0])

    def test_table(self):
        table = self.succeed(RUN, "--report", PROGRAM, "small_copies").stderr
        self.assertRegex(table, r"\nup +pageable +device +under 4 KiB +60 +3.75 KiB +[\d.]+ +0\n")
        self.assertRegex(table, r"12 copies .* a wait after each copy: .* an estimated ")
        self.assertIn("none", self.succeed(RUN, "--report", PROGRAM, "lookups").stderr)

    @unittest.skipIf(sys.version_info >= (3, 13), "the interpreter does not export its traceback")
    def test_python_lines(self):
        script = self.folder / 'a "loop".py'
        script.write_text(
            "from ctypes import *\n"
            "cuda, host = CDLL('libcuda.so.1'), create_string_buffer(16)\n"
            "def find(name, version):\n"
            "    found = c_void_p()\n"
            "    cuda.cuGetProcAddress_v2(name, byref(found), version, c_size_t(0), None)\n"
            "    return CFUNCTYPE(c_int, c_void_p, c_size_t)(found.value)\n"
            "cuda.cuInit(0)\n"
            "context = c_void_p()\n"
            "find(b'cuDevicePrimaryCtxRetain', 7000)(byref(context), 0)\n"
            "find(b'cuCtxSetCurrent', 4000)(context, 0)\n"
            "for _ in range(9): cuda.cuMemcpy(host, b'12345678', c_size_t(8))\n"
        )
        (loop,) = self.reported(sys.executable, script)[1]["loops"]
        self.assertEqual(loop["frames"], [f'File "{script}", line 11 in <module>'])

    def test_observing_takes_nothing(self):
        report = self.reported("--observe", PROGRAM, "one_upload")[1]
        self.assertEqual(total(report), 0)
        self.assertEqual(total(report, "copies", **{"from": "pageable"}), 2)
        self.assertIn("taken by cbx", self.succeed(RUN, "--observe", PROGRAM, "one_upload").stderr)

    def test_each_child_adds_a_line(self):
        file = self.folder / "out.JSON"
        file.write_text("an earlier run\n")
        script = 'cd /; "$0" one_upload; "$0" one_upload'
        self.succeed(RUN, "--report", file.name, "sh", "-c", script, PROGRAM, cwd=self.folder)
        self.assertEqual(
            [total(json.loads(line)) for line in file.read_text().splitlines()], [2, 2]
        )

    def test_settings_in_place_of_options(self):
        def stderr_with(**settings):
            command = (PROGRAM, "one_upload")
            return self.succeed(*command, cwd=self.folder, LD_PRELOAD=PRELOAD, **settings).stderr

        self.assertEqual(
            stderr_with(CBX_RUN_REPORT=' "my report.json"\r', CBX_RUN_OBSERVE="No"), ""
        )
        self.assertEqual(total(json.loads((self.folder / "my report.json").read_text())), 2)
        self.assertEqual(stderr_with(CBX_RUN_REPORT="OFF", CBX_RUN_OBSERVE=""), "")
        for value in ("1", "Yes ", "'on'"):
            self.assertRegex(stderr_with(CBX_RUN_REPORT=value), r"\nall .* 2\n")
            self.assertRegex(stderr_with(CBX_RUN_OBSERVE=value), r"\nall .* 0\n")
        self.assertIn('cbx-run: CBX_RUN_REPORT="ture": it must', stderr_with(CBX_RUN_REPORT="ture"))
        self.assertIn("cannot write", stderr_with(CBX_RUN_REPORT="no/folder.json"))


class Launcher(Case):
    def test_arguments_and_exit_status(self):
        done = run(
            RUN, "--report", "sh", "-c", 'printf "<%s>" "$@"; exit 42', "-", "--help", "a b", ""
        )
        self.assertEqual((done.returncode, done.stdout, done.stderr), (42, "<--help><a b><>", ""))

    def test_signals(self):
        self.assertEqual(run(RUN, "sh", "-c", "kill -USR1 $$").returncode, -signal.SIGUSR1)
        command = [RUN, "sh", "-c", "trap 'exit 9' TERM; echo; while :; do sleep 0.01; done"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            child.terminate()
            self.assertEqual(child.wait(), 9)

    def test_mistakes(self):
        for words, status, message in [
            ([], 125, "name a program"),
            (["--reprot", "true"], 125, "--help"),
            (["--report=out", "true"], 125, "ends in .json"),
            (["--report=/no/such/out.json", "true"], 125, "cannot write"),
            ([self.folder], 126, "Permission denied"),
            (["--", "--missing"], 127, '"--missing"'),
        ]:
            done = run(RUN, *words)
            self.assertEqual(done.returncode, status, words)
            self.assertIn(message, done.stderr)

    def test_a_program_without_cuda_finds_none(self):
        script = """import ctypes
assert not any(hasattr(ctypes.CDLL(None), name) for name in ["cuMemcpy", "cuGetProcAddress_v2"])
maps = open("/proc/self/maps").read()
assert "libcbx_preload" in maps
assert not any(name in maps for name in ["libcbx.so", "libcuda"])"""
        self.assertEqual(self.succeed(RUN, "--report", sys.executable, "-c", script).stderr, "")

    def test_it_brings_no_runtime_and_few_names(self):
        self.assertNotRegex(
            self.succeed("readelf", "-d", PRELOAD).stdout, "libstdc|libgcc|libcbx.so"
        )
        for line in self.succeed("nm", "-D", "--defined-only", PRELOAD).stdout.splitlines():
            self.assertRegex(line, r" (cu[A-Z]\w+|dlsym|__asan_default_options)$")

    def test_other_preloads_are_kept(self):
        done = self.succeed(RUN, RUN, "printenv", "LD_PRELOAD", LD_PRELOAD="libm.so.6")
        self.assertEqual(done.stdout, f"{PRELOAD}:libm.so.6\n")

    def test_a_program_with_address_sanitizer(self):
        (self.folder / "empty.c").write_text("int main(void) { return 0; }\n")
        self.succeed("cc", "-fsanitize=address", "empty.c", cwd=self.folder)
        self.succeed(RUN, self.folder / "a.out", ASAN_OPTIONS="detect_leaks=0")

    def test_where_the_library_is_found(self):
        for prefix, folder, found in [
            ("[a]{b}*", "lib/python3.12/site-packages/cbx", True),
            ("target", "cbx", True),
            ("lost", "elsewhere", False),
            ("a space", "lib", False),
        ]:
            for file, place in [(RUN, "bin"), (PRELOAD, folder)]:
                (self.folder / prefix / place).mkdir(parents=True)
                shutil.copy(file, self.folder / prefix / place)
            done = self.succeed(self.folder / prefix / "bin/cbx-run", "cat", "/proc/self/maps")
            self.assertEqual("libcbx_preload" in done.stdout, found, prefix)
            self.assertEqual(done.stderr.count("cbx cannot start"), 0 if found else 1)


class Programs(Case):
    """Programs that know nothing of cbx print the same with it and without. They need a GPU."""

    def same_output(self, *command):
        expected = self.succeed(*command).stdout
        done, report = self.reported(*command)
        self.assertTrue(expected)
        self.assertEqual(done.stdout, expected)
        self.assertNotIn("cbx", done.stderr)
        return report

    def runtime_program(self, *options):
        file = self.folder / "runtime"
        nvcc = os.environ.get("NVCC", "nvcc")
        self.succeed(nvcc, "-arch=native", *options, HERE / "runtime.cu", "-o", file)
        return file

    def check_runtime(self, runtime, stream):
        report = self.same_output(
            self.runtime_program("-cudart", runtime, "-default-stream", stream)
        )
        self.assertEqual(total(report, min_size=16 * MIB), 13)
        self.assertRegex(report["loops"][0]["frames"][0], "^small_copies")

    def test_static_runtime(self):
        self.check_runtime("static", "legacy")

    def test_static_runtime_per_thread(self):
        self.check_runtime("static", "per-thread")

    def test_shared_runtime(self):
        self.check_runtime("shared", "legacy")

    def test_shared_runtime_per_thread(self):
        self.check_runtime("shared", "per-thread")

    def check_tool(self, tool, *options):
        if not shutil.which(tool):
            self.skipTest(f"there is no {tool}")
        program = self.runtime_program()
        expected = self.succeed(program, "for-tools").stdout
        for order in ([tool, *options, RUN, "--report"], [RUN, "--report", tool, *options]):
            done = self.succeed(*order, program, "for-tools", cwd=self.folder)
            self.assertLessEqual(set(expected.splitlines()), set(done.stdout.splitlines()))
            self.assertRegex(done.stdout + done.stderr, r"\nall .* [1-9]\d*\n")

    def test_compute_sanitizer(self):
        self.check_tool("compute-sanitizer", "--target-processes=all", "--error-exitcode=1")

    def test_nsight_compute(self):
        self.check_tool(
            "ncu", "--target-processes=all", "--clock-control=none", "--section=LaunchStats"
        )

    def test_nsight_systems(self):
        self.check_tool(
            "nsys", "profile", "--trace=cuda,osrt", "--sample=none", "--force-overwrite=true"
        )

    def test_openmp(self):
        file = self.folder / "openmp"
        options = [
            "-O1",
            "-fopenmp",
            "-no-pie",
            "-foffload=nvptx-none",
            "-foffload-options=-misa=sm_75",
        ]
        options += [HERE / "openmp.c", "-o", file]
        if run(os.environ.get("CC", "gcc"), *options).returncode != 0:
            self.skipTest("the C compiler cannot offload to nvptx")
        report = self.same_output(file)
        self.assertEqual((total(report, direction="up"), total(report, direction="down")), (2, 1))

    def framework(self, name):
        if importlib.util.find_spec(name) is None:
            self.skipTest(f"there is no {name}")
        return self.same_output(sys.executable, HERE / "frameworks.py", name)

    def check_framework(self, name):
        report = self.framework(name)
        self.assertGreater(total(report, direction="up"), 0)
        self.assertGreater(total(report, direction="down"), 0)
        return report

    def test_torch(self):
        frames = [
            frame for loop in self.check_framework("torch")["loops"] for frame in loop["frames"]
        ]
        self.assertTrue(
            sys.version_info >= (3, 13) or any("frameworks.py" in one for one in frames)
        )

    def test_cupy(self):
        self.check_framework("cupy")

    def test_numba(self):
        self.check_framework("numba")

    def test_jax(self):
        self.assertGreater(total(self.framework("jax"), "bytes"), 16 * MIB)


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


if __name__ == "__main__":
    if not STAND_IN and not has_gpu():
        print("skipped: there is no GPU")
        sys.exit(77)
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
