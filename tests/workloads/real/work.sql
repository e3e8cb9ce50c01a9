CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000)
    SELECT i, i * 7919 % 10007 AS k, printf('row %d', i) AS name FROM n;
CREATE INDEX by_k ON t(k, name);
SELECT count(*), max(a.name) FROM t a JOIN t b ON a.k = b.i WHERE b.name LIKE '%7%';
SELECT sum(c) FROM (SELECT count(*) AS c FROM t GROUP BY substr(name, 1, 8));
