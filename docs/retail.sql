-- A small retail CRM for Postgres, which "Getting started" sets up.

CREATE TYPE tier AS ENUM ('Standard', 'Silver', 'Gold');

CREATE TABLE companies (id int PRIMARY KEY, name text NOT NULL);
CREATE TABLE employees (id int PRIMARY KEY, full_name text, password_hash text);
CREATE TABLE products (id int PRIMARY KEY, sku text UNIQUE, label text, price numeric(10, 2));

CREATE TABLE customers (
    id int PRIMARY KEY,
    company_id int REFERENCES companies,
    full_name text,
    email text,
    tier tier,
    credit numeric(10, 2),
    merged_into_id int REFERENCES customers
);
CREATE UNIQUE INDEX ON customers (lower(email));

CREATE TABLE addresses (id int PRIMARY KEY, customer_id int REFERENCES customers ON DELETE CASCADE, street text, city text);
CREATE INDEX ON addresses (city, street);

CREATE TABLE orders (
    id int PRIMARY KEY,
    customer_id int REFERENCES customers,
    status text,
    total numeric(10, 2),
    deleted_at timestamptz
);
CREATE TABLE order_items (
    order_id int REFERENCES orders,
    line int,
    product_id int REFERENCES products,
    quantity int,
    PRIMARY KEY (order_id, line)
);
CREATE TABLE payments (id int PRIMARY KEY, order_id int REFERENCES orders, amount numeric(10, 2));
CREATE TABLE refunds (id int PRIMARY KEY, payment_id int REFERENCES payments, amount numeric(10, 2));
CREATE TABLE shipments (id int PRIMARY KEY, order_id int REFERENCES orders, carrier text, status text);
CREATE TABLE subscriptions (id int PRIMARY KEY, customer_id int REFERENCES customers, renews_on date, is_deleted boolean);
CREATE TABLE tickets (id int PRIMARY KEY, customer_id int REFERENCES customers, employee_id int REFERENCES employees, status text);
CREATE TABLE ticket_comments (id int PRIMARY KEY, ticket_id int REFERENCES tickets, body text);

CREATE VIEW customer_totals AS
SELECT c.id AS customer_id, count(o.id) AS orders, coalesce(sum(o.total), 0) AS spent
FROM customers c LEFT JOIN orders o ON o.customer_id = c.id AND o.deleted_at IS NULL
GROUP BY c.id;

INSERT INTO companies VALUES (1, 'Acme'), (2, 'Birch');
INSERT INTO employees VALUES (1, 'Support Desk', 'not a real hash');
INSERT INTO products VALUES (1, 'KT-1', 'Kettle', 40), (2, 'TP-2', 'Teapot', 25);
INSERT INTO customers VALUES
    (42, 1, 'Customer A', 'A@example.com', 'Gold', 60.50, NULL),
    (43, 2, 'Customer B', 'b@example.com', 'Standard', 0, NULL),
    (44, 1, 'Customer A, again', 'a2@example.com', 'Standard', 0, NULL),
    (45, 2, 'Customer C', 'c@example.com', 'Silver', 0, NULL);
INSERT INTO addresses VALUES (1, 42, '1 Example Street', 'Lisbon'), (2, 45, '2 Example Street', 'Osaka');
INSERT INTO orders VALUES (501, 42, 'shipped', 80, NULL), (502, 42, 'pending', 25, NULL), (503, 43, 'pending', 40, NULL);
INSERT INTO order_items VALUES (501, 1, 1, 2), (502, 1, 2, 1), (503, 1, 1, 1);
INSERT INTO payments VALUES (1, 501, 80);
INSERT INTO refunds VALUES (1, 1, 10);
INSERT INTO shipments VALUES (1, 501, 'Post', 'in transit');
INSERT INTO subscriptions VALUES (1, 42, '2030-01-01', false);
INSERT INTO tickets VALUES (881, 42, 1, 'open'), (883, 43, 1, 'open');
INSERT INTO ticket_comments VALUES (1, 881, 'The lid is loose.'), (2, 883, 'Behind on payments.');
