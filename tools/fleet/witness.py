"""Who wrote each entry, and when, as a trigger in PostgreSQL saw it."""

from cluster import Cluster

_TRIGGER = """
CREATE TABLE public.witnessed (
    conversation text, position bigint, kind text, exit text, writer text, at timestamptz
);
CREATE FUNCTION public.witness() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE entry json := convert_from(NEW.body, 'UTF8');
BEGIN
    INSERT INTO public.witnessed
    SELECT convert_from(id, 'UTF8'), NEW.position, entry ->> 'type', entry ->> 'exit',
        session_user, clock_timestamp()
    FROM runably.conversations WHERE seq = NEW.conversation;
    RETURN NULL;
END $$;
CREATE TRIGGER witness AFTER INSERT ON runably.entries FOR EACH ROW EXECUTE FUNCTION witness();
"""


class Witness:
    def __init__(self, cluster: Cluster) -> None:
        self._sql = cluster.sql

    async def install(self) -> None:
        await self._sql(_TRIGGER)

    async def in_progress(self, *workers: str, before: str = "now()") -> list[str]:
        """The conversations in which one of these had the last word, and it was not an exit."""
        return await self._sql(
            f"""SELECT conversation FROM (
                SELECT DISTINCT ON (conversation) * FROM witnessed WHERE at < {before}
                ORDER BY conversation, position DESC
            ) last WHERE writer = ANY('{{{",".join(workers)}}}') AND kind <> 'run_closed'"""
        )

    async def written_after_losing(self, worker: str, lost: list[str], since: str) -> list[str]:
        """The entries of a worker that follow any that another wrote since then."""
        return await self._sql(
            f"""SELECT DISTINCT own.* FROM witnessed own JOIN witnessed other USING (conversation)
            WHERE conversation = ANY('{{{",".join(lost)}}}') AND own.writer = '{worker}'
            AND other.writer <> own.writer AND other.at > '{since}' AND other.at < own.at"""
        )

    async def exits(self) -> set[str]:
        return set(await self._sql("SELECT DISTINCT exit FROM witnessed WHERE kind = 'run_closed'"))

    async def families_on_several_workers(self) -> int:
        """The parents whose children were not all started by the same worker."""
        rows = await self._sql(
            """SELECT convert_from(body, 'UTF8')::json #>> '{parent,conversation}' AS above
            FROM witnessed JOIN runably.conversations ON id = convert_to(conversation, 'UTF8')
            WHERE position = 1 AND writer LIKE 'worker%'
            GROUP BY above HAVING count(DISTINCT writer) > 1"""
        )
        return len(rows)
