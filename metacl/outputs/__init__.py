"""The one rule for what a command may write.

No output goes over or inside anything that the command reads, a model, or labels that exist nowhere
else. Where that cannot be told, it is refused. An output is checked before the slow work, and again
at its commit. If the second check fails, the work is kept under another name.
"""

from metacl.outputs.destinations import FileOutput, ModelOutput, TableOutput
from metacl.outputs.earlier_tables import LabelsElsewhere
from metacl.outputs.overlap import refuse_overlap

__all__ = ["FileOutput", "LabelsElsewhere", "ModelOutput", "TableOutput", "refuse_overlap"]
