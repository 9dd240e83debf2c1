"""The person's secrets: which they are, and how they are kept from models, logs and commands."""

from ocrew_guard.policy.secrets.knowledge import Known, known
from ocrew_guard.policy.secrets.masking import MASK, mask, mask_attachment, mask_prompt, require_absent

__all__ = ["MASK", "Known", "known", "mask", "mask_attachment", "mask_prompt", "require_absent"]
