//! What a support agent might note about a customer. A model wrote these without seeing the matcher's code.

/// What one note is made for.
#[derive(Clone, Copy)]
pub enum Each {
    Customer,
    GiftCard,
    CreditCard,
    Order,
    Item,
}

pub struct Kind {
    pub name: &'static str,
    pub each: Each,
    /// If not, what it says is worked out from values, or is another way to put one.
    pub states_value: bool,
    /// One is picked for each note.
    pub phrases: &'static [&'static str],
}

const fn stating(name: &'static str, each: Each, phrases: &'static [&'static str]) -> Kind {
    Kind { name, each, states_value: true, phrases }
}

const fn derived(name: &'static str, each: Each, phrases: &'static [&'static str]) -> Kind {
    Kind { name, each, states_value: false, phrases }
}

pub const KINDS: [Kind; 13] = [
    stating("home address", Each::Customer, HOME),
    stating("home town", Each::Customer, TOWN),
    stating("contact", Each::Customer, CONTACT),
    stating("gift card balance", Each::GiftCard, BALANCE),
    stating("credit card", Each::CreditCard, CARD),
    stating("status, order by id", Each::Order, STATUS_BY_ID),
    stating("status, order by item", Each::Order, STATUS_BY_ITEM),
    stating("shipping address", Each::Order, SHIPPING),
    stating("item option", Each::Item, OPTION),
    stating("item price", Each::Item, PRICE),
    derived("count", Each::Customer, COUNT),
    derived("sum", Each::Customer, SUM),
    derived("status in other words", Each::Order, PROGRESS),
];

const HOME: &[&str] = &[
    "Home address on file is {street}, {suite}, {city}, {state} {zip}.",
    "{first} confirmed living at {street} in {city}.",
    "Verified identity by name and zip code ({zip}).",
    "Default address: {street} {suite}. Leave parcels with the front desk.",
    "Send any paperwork to their place on {street}.",
];

const TOWN: &[&str] = &[
    "Lives in {city}.",
    "{first} is based in {city}, {state}, so mind the time zone when calling.",
    "Chatted about the weather back home in {city}; friendly customer.",
    "A {city} local who asked whether we have a store nearby.",
];

const CONTACT: &[&str] = &[
    "Best reached at {email}; does not pick up the phone.",
    "Account holder is {first} {last}, who likes to be called by first name.",
    "Wants every receipt copied to {email}.",
];

const BALANCE: &[&str] = &[
    "Has {balance} left on a gift card.",
    "Gift card balance was {balance} when we last spoke, and they plan to use it up.",
    "Told {first} that {method} still holds {balance}.",
    "Could put {balance_in_words} of store credit towards the next purchase.",
];

const CARD: &[&str] = &[
    "Usually pays with the {brand} ending in {last_four}.",
    "Refunds should go back to the card ending {last_four}.",
    "Keeps a {brand} on file (x{last_four}).",
];

const STATUS_BY_ID: &[&str] = &[
    "Order {order} is {status}.",
    "Called about {order}; I told them it shows as {status}.",
    "{order}: status {status}, nothing for us to do yet.",
    "Asked for an update on their {status} order, {bare_order}.",
    "Checked {bare_order} for {first} today. Currently {status}.",
    "The {product} in order {order} is marked {status}, and they seemed fine with that.",
];

const STATUS_BY_ITEM: &[&str] = &[
    "The order with the {product} is {status}.",
    "Their {product} order shows as {status}.",
    "Wanted to know about the {product}, which is {status} according to the system.",
    "Has a {status} order that includes the {product}.",
];

const SHIPPING: &[&str] = &[
    "Order {order} is addressed to {ship_street}, {ship_suite}, {ship_city}.",
    "Destination for {order} is {ship_city}, {ship_state} {ship_zip}.",
    "Double-checked that {bare_order} has {ship_street} as its delivery address.",
    "The {product} order has {ship_street} in {ship_city} on the label.",
];

const OPTION: &[&str] = &[
    "Ordered the {product} with {option_name} {option}.",
    "For the {product} in {order}, {first} went with {option}.",
    "Their {product} is the {option} one.",
    "Order {order} includes a {Product} ({options}).",
    "Picked the {option} {product} after some back and forth.",
];

const PRICE: &[&str] = &[
    "The {product} on order {order} costs {price}.",
    "Thinks {price} is a bit steep for the {product} they ordered.",
    "Their {Product} is item {item_id}, priced at {price}.",
    "{price} for the {product}; asked us to flag any price drop.",
];

const COUNT: &[&str] = &[
    "Orders not yet shipped: {unshipped}.",
    "Number of orders they have called off so far: {cancelled}.",
    "Returns or exchanges in progress: {coming_back}.",
];

const SUM: &[&str] = &[
    "Lifetime spend comes to {spend} after refunds.",
    "Everything they have ordered and not called off is worth {goods} in all.",
];

const PROGRESS: &[&str] = &["Order {order} {progress}.", "The {product} they ordered {progress}."];
