"""Names are the words that users give. These modules make them canonical, join them into keys, and show them safely."""
