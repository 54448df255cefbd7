//! The retail world of τ²-bench, and its documents as the rows of five tables.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
pub struct Shop {
    users: BTreeMap<String, Value>,
    orders: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct Change {
    task: String,
    table: String,
    before: Value,
    after: Value,
}

/// A user's document, and those of their orders.
#[derive(Clone)]
pub struct Customer {
    pub user: Value,
    pub orders: Vec<Value>,
}

/// One customer's data around one task, and after each of its changes.
pub struct Task {
    pub states: Vec<Customer>,
}

pub struct Row {
    pub table: &'static str,
    pub columns: Value,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl Shop {
    pub fn read(folder: &Path) -> Result<Self> {
        Ok(serde_json::from_str(&read(folder, "db.json")?)?)
    }

    fn customer(&self, user: &Value) -> Customer {
        let orders = list(&user["orders"]).iter().filter_map(|id| self.orders.get(text(id)));
        Customer { user: user.clone(), orders: orders.cloned().collect() }
    }

    pub fn rows(&self) -> Vec<Row> {
        self.users.values().flat_map(|user| self.customer(user).rows()).collect()
    }

    /// Every task starts from the original data, so no user has two tasks in one round.
    pub fn rounds(&self, folder: &Path) -> Result<Vec<Vec<Task>>> {
        let mut users = BTreeMap::<String, BTreeMap<String, Task>>::new();
        for line in read(folder, "changes.jsonl")?.lines() {
            let change: Change = serde_json::from_str(line)?;
            let id = text(&change.before["user_id"]);
            let user = self.users.get(id).with_context(|| format!("db.json has no user {id}"))?;
            let tasks = users.entry(id.into()).or_default();
            let task = tasks.entry(change.task.clone()).or_insert_with(|| Task { states: vec![self.customer(user)] });
            task.states.push(task.after().changed(change)?);
        }
        let mut rounds = Vec::<Vec<Task>>::new();
        for tasks in users.into_values() {
            rounds.resize_with(rounds.len().max(tasks.len()), Vec::new);
            for (round, task) in rounds.iter_mut().zip(tasks.into_values()) {
                round.push(task);
            }
        }
        Ok(rounds)
    }
}

fn read(folder: &Path, name: &str) -> Result<String> {
    let path = folder.join(name);
    std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

impl Task {
    pub fn before(&self) -> &Customer {
        &self.states[0]
    }

    pub fn after(&self) -> &Customer {
        &self.states[self.states.len() - 1]
    }
}

impl Customer {
    pub fn entity(&self) -> String {
        format!("user:{}", text(&self.user["user_id"]))
    }

    pub fn payment_methods(&self) -> impl Iterator<Item = &Value> {
        self.user["payment_methods"].as_object().into_iter().flat_map(|methods| methods.values())
    }

    fn changed(&self, change: Change) -> Result<Self> {
        let mut changed = self.clone();
        if change.table == "users" {
            changed.user = change.after;
            return Ok(changed);
        }
        ensure!(change.table == "orders", "task {} changes the table {}", change.task, change.table);
        let order = changed.orders.iter_mut().find(|order| order["order_id"] == change.after["order_id"]);
        *order.context("a change to an order that its user does not have")? = change.after;
        Ok(changed)
    }

    /// A task adds and removes no row, so they come in the same order before and after it.
    pub fn rows(&self) -> Vec<Row> {
        let user = &self.user;
        let id = &user["user_id"];
        let name = &user["name"];
        let columns = json!({ "id": id, "first_name": name["first_name"], "last_name": name["last_name"], "email": user["email"] });
        let mut rows = vec![Row { table: "users", columns }];

        let mut columns = user["address"].clone();
        columns["id"] = json!(format!("home_{}", text(id)));
        columns["user_id"] = id.clone();
        rows.push(Row { table: "addresses", columns });

        for method in self.payment_methods() {
            let mut columns = method.clone();
            columns["user_id"] = id.clone();
            rows.push(Row { table: "payment_methods", columns });
        }
        for order in &self.orders {
            rows.push(order_row(order));
            rows.extend(item_rows(order));
        }
        rows
    }
}

fn order_row(order: &Value) -> Row {
    let mut columns = order["address"].clone();
    columns["id"] = order["order_id"].clone();
    columns["tracking_id"] = order["fulfillments"][0]["tracking_id"][0].clone();
    for name in ["user_id", "status", "cancel_reason", "payment_history", "return_items", "exchange_items"] {
        columns[name] = order[name].clone();
    }
    Row { table: "orders", columns }
}

fn item_rows(order: &Value) -> impl Iterator<Item = Row> {
    list(&order["items"]).iter().enumerate().map(|(line, item)| {
        let mut columns = item.clone();
        columns["id"] = json!(format!("{}-{line}", text(&order["order_id"]).trim_start_matches("#W")));
        columns["order_id"] = order["order_id"].clone();
        Row { table: "items", columns }
    })
}
