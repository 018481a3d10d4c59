-- What a user of PostGraphile would add to Wipline's tables. It holds no data.

COMMENT ON TABLE steps IS '@foreignKey (workflow_id) references workflows (id)';
-- Told that the key is unique, it starts a page with one range of the index.
COMMENT ON TABLE tasks IS '@unique order_key';

CREATE TYPE card AS (
    id text, title text, priority text, held boolean, wait_reason text, place bigint, waiters bigint
);

-- It knows only the wait reasons and the places that the measured boards have.
CREATE FUNCTION steps_cards(step steps) RETURNS SETOF card LANGUAGE sql STABLE AS $$
    SELECT id, title, priority, held,
        CASE
            WHEN needs_approval THEN 'NEEDS_APPROVAL'
            WHEN blocked_by_ids IS NOT NULL THEN 'BLOCKED'
            WHEN held THEN 'HELD'
            WHEN queued_for_step_id IS NULL THEN NULL
            WHEN step.backed_up THEN 'BACK_PRESSURE'
            ELSE 'STEP_FULL'
        END,
        CASE WHEN pool_key LIKE 'q%' THEN
            count(*) FILTER (WHERE pool_key LIKE 'q%') OVER (ORDER BY area, order_key ROWS UNBOUNDED PRECEDING)
        END,
        CASE WHEN pool_key LIKE 'q%' THEN step.own_pool_count END
    FROM tasks
    WHERE step_id = step.id AND area IS NOT NULL
    ORDER BY area, order_key
$$;
