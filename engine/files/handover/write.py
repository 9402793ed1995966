"""Writing the three files."""

from pathlib import Path

from engine.files.atomic import write_whole
from engine.files.csv_text import write_records
from engine.files.handover.cases import case_records
from engine.files.handover.rules import COLUMN_HEADERS, HEADERS, rule_records
from engine.files.handover.sql import comment, protocol_sql
from engine.model.messages import Notice, Progress, no_progress
from engine.model.study import SqlDialect
from engine.model.versions import SharedProtocol
from engine.presentation.answer.alarms import alarm_refusal
from engine.presentation.notices import summary
from engine.scoring.decision_table import compile_table

HANDOVER = RULES, CASES, SQL = "rules.csv", "test_cases.csv", "protocol.sql"
MOST_STEPS = 3_000  # for test cases, which number about six for each step


def write_handover(
    shared: SharedProtocol,
    folder: Path,
    progress: Progress = no_progress,
    dialect: SqlDialect = "sqlite",
    accept_alarms: bool = False,
) -> tuple[Notice, ...]:
    """Write the protocol's rules, test cases and SQL into the folder, and give what the user should hear about them.

    A file that an alarm bars, or that the protocol is too large for, holds the reason, so that an earlier protocol's
    never stays.
    """
    protocol, notices = shared.protocol, []
    if not accept_alarms and (refusal := alarm_refusal(shared)):
        for name in (RULES, CASES):
            write_records(folder / name, [{"protocol": protocol.identifier, "note": refusal}])
        write_whole(folder / SQL, f"{comment(refusal)}\n".encode())
        return (Notice("not_handed_over", "warning"),)
    table = compile_table(protocol)

    def too_large(name: str) -> str:
        notices.append(Notice("too_large_to_hand_over", "warning", count=len(protocol.steps), file=name))
        return summary(notices[-1])

    write_records(
        folder / RULES, rule_records(table, shared.actions), COLUMN_HEADERS if protocol.has_columns else HEADERS
    )
    if len(protocol.steps) <= MOST_STEPS:
        write_records(folder / CASES, case_records(table, progress))
    else:
        write_records(folder / CASES, [{"protocol": protocol.identifier, "note": too_large(CASES)}])
    sql = protocol_sql(table, dialect) or f"{comment(f'Protocol {protocol.identifier}')}\n{comment(too_large(SQL))}\n"
    write_whole(folder / SQL, sql.encode())
    return tuple(notices)
