"""What `evaluate()` returns: a report that prints itself, shows itself in Jupyter, and writes the command's files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nmt.display.tables import as_csv, write_tables
from nmt.evaluation.diagnosis import diagnoses
from nmt.evaluation.groups import Group
from nmt.evaluation.labels import Location, Locations, as_strings
from nmt.evaluation.outputs import picture_paths, report_text
from nmt.evaluation.report import EvaluationReport
from nmt.evaluation.seeds import VariantResult
from nmt.evaluation.sentences import sentence_records
from nmt.evaluation.tables import report_tables
from nmt.support.errors import UsageError
from nmt.support.files import write_atomic

if TYPE_CHECKING:
    from nmt.display.pictures import Look


@dataclass(frozen=True, repr=False, kw_only=True)
class Evaluation(EvaluationReport):
    """Its results are the `groups`, as tables and pictures show them. `each` has a result for every system."""

    each: EvaluationReport
    groups: Sequence[Group]

    def as_dict(self) -> dict[str, Any]:
        """Returns what `nmt eval --json` prints. As in a study's JSON, the means over seeds are its `variants`."""
        record = _diagnosed_dict(self.each)
        if not self.has_seeds:
            return record
        variants = _diagnosed_dict(self)["systems"]
        for variant, group, result in zip(variants, self.groups, self.results, strict=True):
            assert isinstance(result, VariantResult)
            variant |= {"runs": [self.each.names[index] for index in group.systems], "seeds": group.seeds}
            variant |= {f"{one.key}_sd": result.spread(one.key) for one in self.metrics if one.has_interval}
        return record | {"variants": variants}

    def records(self) -> list[dict[str, Any]]:
        """Returns the rows of the CSV: each system's, and then those of the means over seeds, if there are any."""
        records = self.each.records()
        if not self.has_seeds:
            return records
        variant_of = {self.each.names[index]: group.name for group in self.groups for index in group.systems}
        seeds = {group.name: len(group.systems) for group in self.groups}
        return [record | {"variant": variant_of[record["system"]], "seeds": None} for record in records] + [
            mean | {"system": f"{mean['system']} (mean)", "variant": mean["system"], "seeds": seeds[mean["system"]]}
            for mean in super().records()
        ]

    def sentence_records(self) -> list[dict[str, Any]]:
        """Returns the rows of `nmt eval --sentences`, in a form that `pandas.DataFrame` takes."""
        return sentence_records(self.each)

    def save(
        self,
        *,
        plot: Location | None = None,
        tables: Locations = (),
        html: Location | None = None,
        sentences: Location | None = None,
        figure_size: str | Sequence[float] | None = None,
        font: str | None = None,
        font_size: float | None = None,
    ) -> None:
        """Writes the files that the options of `nmt eval` with these names write."""
        if plot and not self.pictures:
            raise UsageError("there is nothing to draw: evaluate with by_length=True")
        if plot:
            from nmt.display.pictures import Look

            self.save_pictures(picture_paths(self.pictures, Path(plot)), Look.of(figure_size, font, font_size))
        for path in as_strings(tables):
            write_tables(Path(path), report_tables(self), csv_rows(self.records()))
        if sentences:
            write_atomic(Path(sentences), as_csv(csv_rows(self.sentence_records())))
        if html:
            from nmt.evaluation.page import render_page

            write_atomic(Path(html), render_page(self))

    def save_pictures(self, paths: Mapping[str, Path], look: "Look") -> None:
        from nmt.display.pictures import picture_style, save_picture
        from nmt.evaluation.curves import FIGURES

        with picture_style(look):
            for kind, path in paths.items():
                save_picture(FIGURES[kind](self, look.size), path, crop=look.size is None)

    def __str__(self) -> str:
        return report_text(self)

    def _repr_html_(self) -> str:
        from nmt.evaluation.notebook import report_html  # It imports matplotlib, which is slow.

        return report_html(self)


def _diagnosed_dict(report: EvaluationReport) -> dict[str, Any]:
    record, found = EvaluationReport.as_dict(report), diagnoses(report)
    for system in record["systems"] if report.analyses else []:
        system["diagnosis"] = found.get(system["name"], [])
    return record


def csv_rows(records: Sequence[dict[str, Any]]) -> Iterator[list[object]]:
    """Yields a CSV's header and its rows."""
    yield [*records[0]]
    yield from ([*record.values()] for record in records)
