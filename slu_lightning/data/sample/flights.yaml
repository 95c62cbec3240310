# Model-written. <name> is filled with a value of that slot.
slots:
  from_city:
    train: [Boston, Denver, Chicago, Seattle, New York, San Diego, Miami, Dallas, Oslo, Madrid, Toronto, Cape Town, Lima, Hong Kong]
    test: [Austin, Lisbon, New Orleans, Nairobi, San Jose]
  to_city:
    train: [Denver, Boston, London, Paris, Los Angeles, New York, Tokyo, Rome, Atlanta, Dublin, Buenos Aires, Chicago, Cairo, Seattle]
    test: [Vienna, Phoenix, Las Vegas, Seoul, New Delhi]
  date:
    train: [today, tomorrow, Monday, Friday, Sunday, next Tuesday, next week, this weekend, March 3, June 21, this Thursday]
    test: [next Friday, this Monday, June 9, Wednesday]
  airline:
    train: [Delta, United, Lufthansa, Air Canada, British Airways, Qantas, Iberia]
    test: [Air France, Finnair, Qatar Airways]
  cabin:
    train: [economy, business class, first class, premium economy]
    test: [economy class, premium class]
intents:
  find_flight:
    train:
      - Flights to <to_city>, please
      - flights from <from_city> to <to_city>
      - I need a flight from <from_city> to <to_city> <date>
      - Show me <airline> flights to <to_city>
      - Is there a flight to <to_city> from <from_city>?
      - find a <cabin> seat to <to_city> for <date>
      - What flights leave from <from_city> <date>?
      - I want to fly to <to_city> with <airline>
      - get me on a plane to <to_city> <date>
      - list flights out of <from_city> in <cabin>
    test:
      - Find flights to <to_city> from <from_city> for <date>
      - I need to fly from <from_city> with <airline>, please
      - show me a flight to <to_city> in <cabin>
  check_fare:
    train:
      - How much is a ticket to <to_city>?
      - what is the fare from <from_city> to <to_city>
      - How much does <cabin> cost with <airline>?
      - cheapest fare to <to_city> <date>
      - what does it cost to fly from <from_city> in <cabin>
      - Tell me the price of a ticket from <from_city> to <to_city> <date>
    test:
      - How much is the fare to <to_city> with <airline>?
      - what is the price from <from_city> to <to_city> in <cabin>
  cancel_flight:
    train:
      - Cancel my flight to <to_city>
      - please cancel the <airline> ticket for <date>
      - I want to cancel my trip from <from_city> to <to_city>
      - call off my flight <date>
      - Can you cancel my seat with <airline>?
    test:
      - cancel the trip to <to_city> <date>
      - I need you to cancel my ticket from <from_city>
