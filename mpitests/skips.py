"""A pytest plugin that counts skipped tests by reason. pytest's own summary has a line for each."""

import collections


def register(config):
    if not config.pluginmanager.has_plugin("skips-by-reason"):
        config.pluginmanager.register(SkipsByReason(), "skips-by-reason")


class SkipsByReason:
    def pytest_terminal_summary(self, terminalreporter):
        reports = terminalreporter.stats.get("skipped", [])
        reasons = collections.Counter(one.longrepr[2].removeprefix("Skipped: ") for one in reports)
        # -rs asks for the long form.
        if reasons and not terminalreporter.hasopt("s"):
            terminalreporter.section("skipped tests, by reason")
            for reason, count in reasons.most_common():
                terminalreporter.line(f"SKIPPED [{count}] {reason}")
