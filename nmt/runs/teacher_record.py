"""What a student records of its teacher, and how that qualifies its scores."""

from typing import TypedDict


class TeacherRecord(TypedDict):
    """A teacher's name, licence and training texts. It holds no local path."""

    name: str
    licence: str | None
    learned_from: list[str]  # Empty for a pretrained translator.
    is_reference: bool  # Whether the student's validation and test sets are the teacher's translations.


def scored_against(teacher: TeacherRecord | None) -> str:
    """Returns the words to put after a run's validation or test score. They are empty if its references are real."""
    return ", against the teacher's translations" if teacher and teacher["is_reference"] else ""
