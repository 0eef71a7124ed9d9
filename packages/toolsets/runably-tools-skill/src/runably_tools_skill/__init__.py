"""Agent Skills and prompt templates for Runably."""

from runably_tools_skill._skills import FoundSkills, Skill, describe_skills, find_skills
from runably_tools_skill._templates import (
    FoundTemplates,
    PromptTemplate,
    expand_template,
    find_templates,
)
from runably_tools_skill._tool import SkillTool

__all__ = [
    "FoundSkills",
    "FoundTemplates",
    "PromptTemplate",
    "Skill",
    "SkillTool",
    "describe_skills",
    "expand_template",
    "find_skills",
    "find_templates",
]
