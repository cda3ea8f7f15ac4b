-- A SQL step: counts of the new events only. The output's `fold` adds them to the stored counts.
SELECT
    type,
    CAST(created_at AS DATE) AS day,
    count(*) AS events,
    max(created_at) AS last_seen
FROM new.events
GROUP BY ALL
ORDER BY day, type
