"""One running console: its site, its link to the broker, and the changes that it starts."""

import logging
import threading
from collections.abc import Callable, Collection
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from edge_runtime.errors import FacelatchError
from edge_runtime.outputs.client import LoginRefusedError
from edge_runtime.settings.outputs import MqttSettings
from export.history.amending import set_lockdown
from export.history.trainings import last_bundle, trainings
from export.keys import load_signing_key
from facelatch.console.accounts import Accounts
from facelatch.console.directory import Cached, Directory, stamps
from facelatch.console.jobs import Job, Jobs
from facelatch.console.photos import Uploads
from facelatch.erase import erase
from firmware_config.fleet.doors import Fleet, Survey
from firmware_config.fleet.publishing import catch_up_from_broker, publish
from firmware_config.fleet.session import Session
from firmware_config.fleet.transfer import published
from firmware_config.log.collector import Collector
from firmware_config.log.site_log import SiteLog
from firmware_config.provisioning.mosquitto import desktop_login
from training.enrolment.reading import Problem
from training.people import Listed, remove, restore
from training.stages import Stages
from training.train import last_options, retrain

_TICK_SECONDS = 1
_SENDING = "Sending to the doors"


class Console:
    """Use as a context manager. All that it keeps of its own is in the folder KEY.console."""

    def __init__(
        self, people: Path, key: Path, broker: MqttSettings | None, bundle: Path | None = None
    ) -> None:
        self.people, self.key, self.broker = people.resolve(), key, broker
        self._bundle = bundle
        self.folder = Path(f"{key}.console")
        self.folder.mkdir(0o700, exist_ok=True)
        self.accounts = Accounts(self.folder / "accounts.json")
        self.directory = Directory(self.people, key)
        self.uploads = Uploads(self.folder / "uploads", self._stages)
        self.jobs = Jobs(key)
        self.log = SiteLog(key)
        logged = partial(stamps, self.log.path, Path(f"{self.log.path}-wal"))
        self.drift = Cached(logged, self.log.drifting)
        self.chains = Cached(logged, self.log.verify)
        self.collector = Collector(key, broker) if broker else None
        # Why the doors cannot be seen, in one line.
        self.broker_fault = ""
        # The bundle that the broker did not take, and is to get when it is back.
        self.unsent: Path | None = None
        self._link: tuple[Session, Fleet] | None = None
        self._newest = Cached(self._newest_stamp, lambda: self._linked()[1].newest())
        self._asking = threading.Lock()
        self._closing = threading.Event()
        self._stack, self._collecting = ExitStack(), ExitStack()

    def __enter__(self) -> "Console":
        self.uploads.clear()
        self._stack.callback(self.uploads.clear)
        self._stack.enter_context(self._collecting)
        if self.collector:
            self._collecting.enter_context(self.collector)
        self._stack.enter_context(self.jobs)
        for task in self._keep_fresh, self._keep_linked:
            thread = threading.Thread(target=task, daemon=True)
            thread.start()
            self._stack.callback(thread.join, 2 * _TICK_SECONDS)
        self._stack.callback(self._closing.set)
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def bundle(self) -> Path:
        """The doors' bundle, or where the first will go."""
        if found := last_bundle(self.key, self.people) or self._bundle:
            return found
        moved = [path for path, training in trainings(self.key).items() if not training.folder]
        return moved[-1] if moved else self.people.with_name(f"{self.people.name}.bundle")

    def survey(self) -> Survey | None:
        """None without a broker, and while it is out of reach."""
        with self._asking, suppress(FacelatchError):
            return self._linked()[1].survey(self._newest.current())
        return None

    def forget_door(self, label: str) -> None:
        with self._asking:
            self._linked()[1].forget(label)

    def publish(self, by: str) -> None:
        """Train the folder as it stands, and send that to the doors."""
        self.jobs.add(Job("Publishing", by, self._train, patient=True))

    def remove(self, person: Listed, keep: Collection[str], by: str) -> None:
        def work(job: Job) -> None:
            who, site = person.id or person.name, self.people
            amended = remove(who, self.key, people=site, bundle=self.bundle, keep=keep, by=by)
            job.changes, job.notes = amended.changes, amended.notes

        self._change(f"Removing {person.name}", by, work)

    def restore(self, person: Listed, by: str) -> None:
        def work(job: Job) -> None:
            job.changes = restore(person.id or person.name, self.key, people=self.people, by=by)
            self.publish(by)

        self.jobs.add(Job(f"Restoring {person.name}", by, work))

    def erase(self, person: Listed, keep: Collection[str], by: str) -> None:
        def work(job: Job) -> None:
            who, site = person.id or person.name, self.people
            outcome = erase(who, self.key, people=site, bundle=self.bundle, keep=keep, by=by)
            # Both may hold their name or their face.
            for earlier in self.jobs.ended:
                if person.name in f"{earlier.title} {earlier.error}":
                    self.jobs.dismiss(earlier.number)
            self.uploads.clear()
            job.changes = [f"Erased from this computer. The receipt is {outcome.receipt.id}."]
            job.notes = list(outcome.notes)

        self._change("Erasing a person", by, work)

    def set_lockdown(self, on: bool, by: str) -> None:
        def work(job: Job) -> None:
            # Another desktop's change must not keep a lockdown from the doors.
            with suppress(FacelatchError):
                if self._link and self.broker:
                    catch_up_from_broker(self.key, self.broker, self.bundle, by)
            job.changes = set_lockdown(self.key, on, bundle=self.bundle, by=by).changes

        self._change("Locking down" if on else "Lifting the lockdown", by, work)

    def _change(self, title: str, by: str, sign: Callable[[Job], None]) -> None:
        def work(job: Job) -> None:
            sign(job)
            self._send(job)

        self.jobs.add(Job(title, by, work))

    def _train(self, job: Job) -> None:
        skipped: list[Problem] = []
        try:
            trained = retrain(
                self.people,
                self.key,
                self.bundle,
                skip_unusable=True,
                by=job.by,
                progress=partial(self.jobs.progress, job),
                report=skipped.append,
            )
        except FacelatchError:
            # A slip in the folder must not keep an earlier removal from the doors.
            if (survey := self.survey()) and survey.version != survey.published:
                self._send(job)
            raise
        job.changes = trained.changes or ["Nothing had changed."]
        job.notes = [
            f"{name} is left out: the folder {why}" for name, why in trained.refused.items()
        ]
        job.notes += [f"Skipped {problem.path}: {problem.why}." for problem in skipped]
        job.notes += trained.notes
        self._send(job)

    def _send(self, job: Job) -> None:
        if self.broker is None or not self.bundle.exists():
            return
        job.progress, self.unsent = _SENDING, None
        try:
            job.notes += publish(self.bundle, self.key, self.broker).notes
        except FacelatchError as error:
            if self.survey():
                raise FacelatchError(
                    f"It is signed, but the doors do not have it. {error}"
                ) from None
            self.unsent = self.bundle

    def _stages(self) -> Stages:
        return Stages(last_options(self.key, self.bundle).choices)

    def _linked(self) -> tuple[Session, Fleet]:
        if link := self._link:
            return link
        raise FacelatchError(self.broker_fault or "There is no broker. Start with --broker.")

    def _newest_stamp(self) -> object:
        session, fleet = self._linked()
        return stamps(Path(f"{self.key}.history")), published(session, fleet.topics)

    def _keep_fresh(self) -> None:
        """So that a page seldom has to read what has changed."""
        while True:
            try:
                self.directory.refresh()
                self.drift.refresh()
                self.chains.refresh()
                self.uploads.expire()
            except Exception:
                logging.getLogger(__name__).exception("The site could not be read.")
            if self._closing.wait(_TICK_SECONDS):
                return

    def _keep_linked(self) -> None:
        while self.broker and not self._closing.is_set():
            try:
                with Session(self.broker) as session:
                    self._link, self.broker_fault = (session, Fleet(session, self.key)), ""
                    while not self._closing.wait(_TICK_SECONDS):
                        # Raises once the broker has hung up.
                        session.latest()
                        if self.unsent and not self.jobs.open:
                            self.jobs.add(Job(_SENDING, "", self._send))
            except FacelatchError as error:
                self._link, self.broker_fault = None, str(error)
                if isinstance(error, LoginRefusedError) and self.broker.username is None:
                    self._log_in(self.broker)
                self._closing.wait(_TICK_SECONDS)

    def _log_in(self, broker: MqttSettings) -> None:
        """A broker that was down at the start could not say that it wants a login."""
        with suppress(FacelatchError):
            self.broker = replace(broker, **desktop_login(load_signing_key(self.key))._asdict())
            self._collecting.close()
            self.collector = self._collecting.enter_context(Collector(self.key, self.broker))
