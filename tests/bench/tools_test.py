#!/usr/bin/env python3
"""tools_test.py FOLDER [CLASS...]: runs the cbx-bench and cbx-info in FOLDER as a user does."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

FOLDER = Path(sys.argv.pop(1))


def run(tool, *arguments, **environment):
    command = [FOLDER / tool, *arguments]
    env = os.environ | environment
    return subprocess.run(command, env=env, capture_output=True, text=True, check=False)


class Bench(unittest.TestCase):
    def rows(self, *arguments):
        done = run("cbx-bench", *arguments, "--json")
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout)["rows"]

    def test_says_that_there_is_no_gpu(self):
        done = run("cbx-bench", "--rows", "copy/up pageable 256")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("host back end", done.stdout)

    def test_judges_and_tunes_nothing_without_a_gpu(self):
        self.assertEqual(run("cbx-bench", "--check").returncode, 77)
        self.assertEqual(run("cbx-bench", "--tune").returncode, 77)

    def test_every_row_runs_or_says_why_not(self):
        # The grid and the sweep are more of the same code.
        listed = run("cbx-bench", "--list").stdout.splitlines()
        families = {name.split("/")[0] for name in listed} - {"grid", "sweep"}
        rows = self.rows("--rows", *families)
        self.assertEqual({row["family"] for row in rows}, families)
        for row in rows:
            self.assertTrue(row["skipped"] or row["timings"] or row["figures"], row)
            self.assertEqual(row["targets"], [])

    def test_the_grid_has_every_shape_up_to_512_mib(self):
        names = run("cbx-bench", "--list", "--rows", "grid").stdout.splitlines()
        self.assertEqual(len(set(names)), 5 * (8 * 7 - 6))
        self.assertIn("grid/down pinned 65536 x 4 KiB", names)

    def test_the_check_is_a_short_list_without_the_grid(self):
        names = run("cbx-bench", "--list", "--check").stdout.splitlines()
        self.assertIn(len(set(names)), range(35, 60))
        families = {name.split("/")[0] for name in names}
        self.assertEqual(
            families,
            {"copy", "busy", "layouts", "mapping", "python", "ring", "shapes", "stalls", "streams"},
        )

    def test_own_views_and_indexed_blocks_move_the_right_bytes(self):
        for words, names in [
            ("view odd plan", ["cbx", "plan"]),
            ("view dense device-pitch=1000", ["cbx"]),
            ("tensors=3 odd device-indices plan", ["cbx", "device indices", "plan"]),
            ("indexed dense odd", ["cbx"]),
            ("tensors=6 events=3", ["cbx", "events"]),
            ("host-pitch=101 odd device-list legacy", ["cbx", "device list"]),
        ]:
            with self.subTest(words):
                for row in self.rows("--no-peers", "-c", f"up-pinned,down-pinned 30 101 {words}"):
                    self.assertEqual(row["bytes"], 3030)
                    self.assertEqual([t["name"] for t in row["timings"]], names)

    def test_own_lists_run_in_every_combination(self):
        rows = self.rows("--copy", "up-pinned,device 3,100 33,1K odd promised")
        self.assertEqual([row["bytes"] for row in rows], [99, 3072, 3300, 102400] * 2)
        for row in rows:
            self.assertEqual([t["name"] for t in row["timings"]], ["cbx", "promised", "memcpy"])
            self.assertGreaterEqual(min(t["repetitions"] for t in row["timings"]), 9)

    def test_variants_take_effect_and_are_undone(self):
        variants = ["route=coalesce", "route=coalesce CBX_COALESCE_MAX_CHUNK=8", "route=coalesce"]
        rows = self.rows("--copy", "down-pageable 100 64", "--with", *variants)
        self.assertEqual([row["settings"] for row in rows], variants)
        coalesced = ["coalesce" in row["timings"][0]["routes"] for row in rows]
        self.assertEqual(coalesced, [True, False, True])

    def test_bad_arguments_are_named(self):
        for arguments, named in [
            (["--rows", "no such row"], "no such row"),
            (["--copy", "sideways 1 1"], "sideways"),
            (["--copy", "device 1"], "a count and a size"),
            (["--copy", "device 0 1"], "1 byte"),
            (["--copy", "device 1 4X"], "4X"),
            (["--copy", "device 1 99999999999999999999"], "not a size"),
            (["--copy", "device 1 1 sparse"], "sparse"),
            (["--copy", "device 10 1-8 view"], "only a list"),
            (["--copy", "device 10 8 tensors=3"], "multiple"),
            (["--copy", "device 10 8 tensors=0"], "multiple"),
            (["--copy", "device 10 8 tensors=2 events=0"], "at least 1"),
            (["--copy", "device 10 8 tensors=5 events=2"], "multiple of it"),
            (["--copy", "device 10 8 events=1"], "for indexed blocks"),
            (["--copy", "device 10 8 device-pitch=7"], "pitch"),
            (["--copy", "device 10 8 cold plan"], "cold"),
            (["--copy", "device 10 8 view device-list"], "for lists"),
            (["--copy", "up-pageable 10 8 device-list"], "pageable"),
            (["--against", "/no/such/libcbx.so.1"], "/no/such/libcbx.so.1"),
            (["--against", ""], "no file"),
            (["--with", "CBX_THREDS=2"], "CBX_THREDS"),
            (["--with", "route=teleport"], "teleport"),
            (["--json", "/no/such/folder/out.json"], "/no/such/folder"),
            (["--frobnicate"], "--frobnicate"),
        ]:
            with self.subTest(arguments):
                done = run("cbx-bench", *arguments)
                self.assertEqual(done.returncode, 2)
                self.assertIn(named, done.stderr)


class Against(unittest.TestCase):
    """On the stand-in driver, which serves --reports since that needs no CUDA runtime."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.other = shutil.copy(os.environ["BUILT_LIBRARY"], f"{folder.name}/libcbx.so.1")

    def compare(self, *arguments, **environment):
        options = ["--reports", "--against", self.other, "--json"]
        done = run("cbx-bench", *arguments, *options, **environment)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr, json.loads(done.stdout)["rows"]

    def test_every_kind_of_call_agrees_with_a_copy_of_the_library(self):
        copies = ["promised plan device-list", "view plan", "tensors=4 plan device-indices"]
        copies = [f"up-pinned 64 100 {words}" for words in copies]
        text, rows = self.compare("--rows", "mapping", "--copy", *copies)
        self.assertIn("0 of 13 reports differ", text)
        for row in rows:
            for ours, other in zip(row["timings"][::2], row["timings"][1::2], strict=True):
                self.assertEqual(other["name"], "other " + ours["name"])
                self.assertNotEqual(other["report"]["routes"], 0)

    def test_each_library_has_its_own_settings(self):
        variants = ["defaults", "CBX_ROUTE=async", "route=async"]
        text, rows = self.compare("--copy", "up-pinned 64 100 plan", "--with", *variants)
        self.assertIn("4 of 6 reports differ", text)
        self.assertIn("[CBX_ROUTE=async]: plan: routes kernel -> async, transfers 0 -> ", text)
        differences = [row["timings"][0]["report_difference"] for row in rows]
        self.assertEqual([bool(each) for each in differences], [False, True, True])

    def test_a_planted_fault_stays_out_of_the_other_library(self):
        # The planted function sends the last chunk in a call of its own.
        preload = os.environ["FAULTS_LIBRARY"]
        text, _ = self.compare("--copy", "up-pinned 64 100", LD_PRELOAD=preload)
        self.assertIn("routes kernel -> async", text)

    def test_the_linked_library_and_strangers_are_refused(self):
        for path, named in [("BUILT_LIBRARY", "a copy of it"), ("FAULTS_LIBRARY", "is no libcbx")]:
            done = run("cbx-bench", "--reports", "--against", os.environ[path])
            self.assertEqual(done.returncode, 2)
            self.assertIn(named, done.stderr)


class Faults(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if (info := run("cbx-info")).returncode != 0:
            print("skipped:", info.stdout.splitlines()[1], flush=True)
            os._exit(77)

    def test_one_wrong_byte_fails_the_run(self):
        faults = {"none": 0, "slow": 0, "short": 3, "long": 3, "shifted": 3}
        for fault, wrong_rows in faults.items():
            with self.subTest(fault):
                lists = "up-pageable,down-pinned,device 50 100 odd"
                preload = os.environ["FAULTS_LIBRARY"]
                done = run("cbx-bench", "-c", lists, "--json", LD_PRELOAD=preload, FAULT=fault)
                errors = [row["error"] for row in json.loads(done.stdout)["rows"]]
                self.assertEqual(sum("wrong bytes" in error for error in errors), wrong_rows)
                self.assertEqual(done.returncode, min(wrong_rows, 1))


class Info(unittest.TestCase):
    def test_shows_the_back_end_and_where_settings_come_from(self):
        done = run("cbx-info", CBX_THREADS="3", CBX_STAGING_LIMIT_DEV_0="16M")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("back end: host", done.stdout)
        self.assertIn("CBX_THREADS=3 (environment", done.stdout)
        self.assertRegex(done.stdout, r"CBX_STAGING_LIMIT=64.* \(default\)")
        self.assertRegex(done.stdout, r"CBX_STAGING_LIMIT_DEV_0=16.* \(environment")

    def test_warns_once_of_each_setting_that_cannot_be_meant(self):
        done = run("cbx-info", CBX_ROOT="/opt/cbx", CBX_STAGING_LIMIT="256", CBX_CHECK_DEV_7="on")
        warnings = done.stderr.splitlines()
        self.assertEqual(len(warnings), 2, done.stderr)
        self.assertIn("write 256M", warnings[0])
        self.assertRegex(warnings[1], "CBX_CHECK_DEV_7=on.* only device 0")

    def test_says_how_many_workers_there_are_where_and_why(self):
        cpu = max(os.sched_getaffinity(0))
        done = run("cbx-info", CBX_WORKER_CPUS=f"{cpu},8191", CBX_THREADS="1")
        self.assertIn(f"1 (from CBX_THREADS), on CPUs {cpu} (from CBX_WORKER_CPUS)", done.stdout)
        self.assertIn("CPUs 8191 are offline", done.stdout)
        self.assertIn("CBX_LOG=warning (default)", done.stdout)


class InfoOnOldDriver(unittest.TestCase):
    def test_says_why_a_route_is_off(self):
        done = run("cbx-info", STAND_IN_DRIVER="12.0-no-kernels")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertIn("CUDA 12.0", done.stdout)
        self.assertIn("device 1", done.stdout)
        self.assertRegex(done.stdout, r"route batch +off: .*12\.8")
        self.assertRegex(done.stdout, r"route kernel +off: \S")

    def test_fails_on_a_broken_driver_and_still_shows_the_settings(self):
        done = run("cbx-info", STAND_IN_DRIVER="broken")
        self.assertEqual(done.returncode, 1)
        self.assertIn("CBX_BACKEND=cuda (environment", done.stdout)


if __name__ == "__main__":
    unittest.main()
