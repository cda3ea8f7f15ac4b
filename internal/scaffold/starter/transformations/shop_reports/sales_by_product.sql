-- A step is one SELECT. input.x is every loaded row of x; new.x is only what this has not seen.
SELECT item.product, sum(item.quantity)::BIGINT AS quantity, sum(item.quantity * item.cents)::BIGINT AS cents
FROM input.orders AS o
JOIN input.orders__items AS item ON item._dlt_parent_id = o._dlt_id
WHERE o.status = 'paid'
GROUP BY item.product
