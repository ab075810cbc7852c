"""All that is settled before any model is asked anything: the checks, the references and the stand-ins."""

from dataclasses import dataclass, field

from core.base.progress import Progress
from core.ownership import fairness, verdicts
from core.ownership.calibrated import Calibration
from core.ownership.config import OwnershipConfig
from core.ownership.pool import Pool
from core.ownership.references import train_references, train_stand_ins
from core.ownership.result import Check, Judgement, SealStatus
from core.ownership.trainers import choose_trainer
from core.runs.spread import Spread


@dataclass(frozen=True)
class Preparation:
    checks: list[Check]
    calibration: Calibration | None = None
    """None if the sets fail a check that needs no training."""
    stand_ins: list[Judgement] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def first_checks(pool: Pool, seal: SealStatus) -> list[Check]:
    """Those that need no training."""
    overlap = fairness.check_duplicates(pool)
    looks = fairness.check_looks(pool) if overlap.passed else []
    return [*fairness.check_seal_status(seal), overlap, *fairness.under_seal(looks, seal)]


def prepare(
    pool: Pool,
    checks: list[Check],
    seal: SealStatus,
    config: OwnershipConfig,
    progress: Progress,
    spread: Spread,
    *,
    with_stand_ins: bool = True,
) -> Preparation:
    """Nothing is trained if one of the first `checks` withholds the verdict."""
    if any(check.withholds for check in checks):
        return Preparation(checks)
    share = 0.8 if with_stand_ins else 1.0
    trainer, notes = choose_trainer(pool, config.device, progress.part(0, 0.02))
    stage = progress.part(0.02, share, "Training reference models")
    calibration = Calibration(pool, train_references(pool, trainer, config.seed, stage, spread), config)
    later, stand_ins = [fairness.check_difficulty(pool, calibration.references.unseen)], []
    if with_stand_ins:
        stage = progress.part(share, 1, "Training an honest and a guilty stand-in")
        honest, guilty = calibration.examine_stand_ins(train_stand_ins(pool, trainer, config.seed, stage, spread))
        later.append(fairness.check_stand_in(honest.p_value))
        calibrated = config.model_copy(update={"method": "calibrated"})
        stand_ins = [
            *verdicts.judge({"Honest stand-in": {"calibrated": honest}}, "honest control", calibrated),
            *verdicts.judge({"Guilty stand-in": {"calibrated": guilty}}, "trained control", calibrated),
        ]
    return Preparation(checks + fairness.under_seal(later, seal), calibration, stand_ins, notes)
